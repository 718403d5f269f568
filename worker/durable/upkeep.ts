import type { Alarm } from "./alarm.ts";
import type { Clock } from "./clock.ts";
import { isRefusal, type Refusal } from "./core/refusals.ts";
import type { Listener, Runner } from "./runner.ts";
import { StorageError } from "./store/disk.ts";

/** Work that no request asks for. */
export interface Chore {
  /** When it next has something to do, by the queue's clock. */
  dueAt(): number | undefined;
  /** One bounded step, which may find that nothing is left to do. A refusal ends the run. */
  step(): Promise<unknown>;
  /** How late its alarm may be, where that lets traffic do the work and saves the alarm. */
  slackMs?: number;
}

/** While work is under way in memory, the alarm is only there in case the object dies. */
const CRASH_COVER_MS = 5000;

const RETRY_AFTER_FAILURE_MS = 30_000;

/** Runs each chore while it is due, and keeps the alarm ahead of them all. */
export class Upkeep implements Listener {
  private readonly running = new Map<Chore, Promise<unknown>>();

  constructor(
    private readonly runner: Runner,
    private readonly clock: Clock,
    private readonly alarm: Alarm,
    private readonly chores: Chore[],
  ) {}

  committed(): void {
    const now = this.runner.engine.now();
    let alarmAt = Infinity;
    for (const chore of this.chores) {
      const dueAt = chore.dueAt() ?? Infinity;
      if (dueAt <= now && !this.running.has(chore)) this.running.set(chore, this.work(chore));
      alarmAt = Math.min(alarmAt, (dueAt <= now ? now + CRASH_COVER_MS : dueAt) + (chore.slackMs ?? 0));
    }
    if (alarmAt !== Infinity && !this.clock.isManual) this.alarm.cover(this.clock.wallTimeOf(alarmAt));
  }

  /** Damage does not pass with time, and retrying it would wake the object for ever. */
  failed(_: Refusal, error: unknown): void {
    if (!(error instanceof StorageError) && !this.clock.isManual) this.alarm.cover(Date.now() + RETRY_AFTER_FAILURE_MS);
  }

  /** Does all that is due, and says whether there was anything. It never throws. */
  async catchUp(): Promise<boolean> {
    let didWork = false;
    while (!(await this.runner.nextCommit()) && this.running.size > 0) {
      const outcomes = await Promise.all(this.running.values());
      if (outcomes.some(isRefusal)) break;
      didWork = true;
    }
    return didWork;
  }

  /** One step. The commit after it starts the next, if the chore is still due. */
  private async work(chore: Chore): Promise<unknown> {
    // Other commands get in first, and the step runs outside the commit that started it.
    await scheduler.wait(0);
    const outcome = await chore.step();
    this.running.delete(chore);
    return isRefusal(outcome) ? outcome : await this.runner.nextCommit();
  }
}
