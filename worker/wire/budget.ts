/** Smaller than this is never counted or turned away, so that acks go on while large calls wait. */
export const SMALL_BYTES = 64 * 1024;

/** A cancelled request runs no `finally`, so its share lapses by itself. */
const HOLD_MS = 30_000;

export interface Share {
  resize(bytes: number): void;
  release(): void;
}

/** Bytes that all the requests of one isolate may hold at once. Each is copied a few times, and there are 128 MB. */
export class Budget {
  private readonly holds = new Set<{ bytes: number; until: number }>();

  constructor(private readonly maxBytes: number) {}

  get isOver(): boolean {
    let total = 0;
    for (const hold of this.holds) {
      if (hold.until < Date.now()) this.holds.delete(hold);
      else total += hold.bytes;
    }
    return total > this.maxBytes;
  }

  share(): Share {
    const hold = { bytes: 0, until: 0 };
    return {
      resize: (bytes) => {
        if (bytes > SMALL_BYTES) {
          this.holds.add(Object.assign(hold, { bytes, until: hold.until || Date.now() + HOLD_MS }));
        }
      },
      release: () => void this.holds.delete(hold),
    };
  }
}
