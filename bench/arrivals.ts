import { BODY } from "./load.ts";
import { BenchError } from "./run.ts";

/** So long with nothing new means that the rest are lost. */
const GIVE_UP_AFTER_MS = 10_000;

/** Numbers messages as they are sent, and keeps which have arrived and how long each took. */
export class Arrivals {
  readonly delaysMs: number[] = [];
  repeats = 0;
  private readonly sentAt = new Map<string, number>();
  private onProgress?: () => void;
  private count = 0;

  get sent(): number {
    return this.count;
  }

  /** The body of a message that is about to be sent. */
  nextBody(): string {
    const body = String(this.count++).padEnd(BODY.length, BODY);
    this.sentAt.set(body, performance.now());
    return body;
  }

  note(body: string): void {
    const sentAt = this.sentAt.get(body);
    if (sentAt === undefined) {
      this.repeats += 1;
      return;
    }
    this.delaysMs.push(performance.now() - sentAt);
    this.sentAt.delete(body);
    this.onProgress?.();
  }

  /** Waits for all that were sent, and gives how many never came. */
  lost(): Promise<number> {
    return new Promise((resolve) => {
      const finish = () => {
        clearTimeout(timer);
        this.onProgress = undefined;
        resolve(this.sentAt.size);
      };
      const timer = setTimeout(finish, GIVE_UP_AFTER_MS);
      this.onProgress = () => (this.sentAt.size === 0 ? finish() : timer.refresh());
      this.onProgress();
    });
  }

  async all(): Promise<void> {
    const lost = await this.lost();
    if (lost > 0) throw new BenchError(`${lost} of ${this.sent} messages never arrived.`);
  }
}
