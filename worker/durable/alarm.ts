/** An alarm this far past its time may have been lost, and is replaced. */
const OVERDUE_MS = 2000;

/**
 * The object's one alarm. Setting it is a billed row, so it is only ever moved earlier: one that rings with nothing
 * to do costs less than one that follows every lease.
 */
export class Alarm {
  /** Billed as rows written. */
  writes = 0;
  private armedAt: number | null = null;

  constructor(private readonly storage: DurableObjectStorage) {}

  async load(): Promise<void> {
    this.armedAt = await this.storage.getAlarm();
  }

  /** It has rung, or was deleted. */
  clear(): void {
    this.armedAt = null;
  }

  /** Sees that it rings by `wallTime`. Called in the turn of a commit, it is stored with that commit. */
  cover(wallTime: number): void {
    const now = Date.now();
    const at = Math.max(wallTime, now + 1);
    if (this.armedAt !== null && this.armedAt <= at && this.armedAt > now - OVERDUE_MS) return;
    this.replace(at);
  }

  /** Also moves it later. */
  replace(at: number): void {
    this.armedAt = at;
    this.writes += 1;
    // A failed write resets the object, so there is nothing to do here but not leave the promise unhandled.
    this.storage.setAlarm(at).catch(() => this.clear());
  }
}
