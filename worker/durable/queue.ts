import { DurableObject } from "cloudflare:workers";
import { directoryOf, type Env } from "../env.ts";
import { Alarm } from "./alarm.ts";
import { random, token } from "./chance.ts";
import { Clock, type ClockSetting } from "./clock.ts";
import type { Query } from "./core/answer.ts";
import type { Command } from "./core/decide.ts";
import { heldBy } from "./core/lookups.ts";
import { isRefusal, queueNotFound, type Refusal } from "./core/refusals.ts";
import {
  type Configured,
  type Create,
  refuseForwardingToSelf,
  refuseNotEmpty,
  type Unsubscribe,
} from "./core/rules/configure.ts";
import type { TransferAnswer } from "./core/rules/forwarding.ts";
import type { StartJob } from "./core/rules/jobs.ts";
import type { Receive } from "./core/rules/receive.ts";
import { BEHIND, Engine } from "./engine.ts";
import { Runner } from "./runner.ts";
import { SqlDisk } from "./store/sql-disk.ts";
import { TUNING } from "./store/tuning.ts";
import { Forwarder } from "./transport/forwarder.ts";
import { type JobResult, Jobs } from "./transport/jobs.ts";
import { type List, readPage } from "./transport/lists.ts";
import { LongPolls } from "./transport/long-polls.ts";
import { Upkeep } from "./upkeep.ts";

const DEFAULT_STORAGE_LIMIT_BYTES = 10_000_000_000;

/** Under traffic, trimming rides on commits and needs no alarm of its own. */
const TRIM_SLACK_MS = 60_000;

/** The body of a `fetch` to a queue. A receive is one, as RPC cannot stream a reply or see its caller leave. */
export interface Poll {
  command: Receive;
  waitMs: number;
}

/** One queue: a thin shell that wires the engine to storage, time and its callers. */
export class QueueObject extends DurableObject<Env> {
  private readonly name = this.ctx.id.name ?? "";
  private readonly clock = new Clock();
  private readonly disk = new SqlDisk(this.ctx.storage);
  private readonly alarms = new Alarm(this.ctx.storage);
  private readonly engine = new Engine({
    name: this.name,
    disk: this.disk,
    tuning: TUNING,
    storageLimitBytes: Number(this.env.FOLDQ_STORAGE_LIMIT_BYTES) || DEFAULT_STORAGE_LIMIT_BYTES,
    now: () => this.clock.now(),
    random,
    token,
  });
  private readonly runner = new Runner(this.engine);
  private readonly jobs = new Jobs(this.runner);
  private readonly polls = new LongPolls(this.runner, this.clock);
  private readonly upkeep = new Upkeep(this.runner, this.clock, this.alarms, [
    { dueAt: () => this.engine.agenda().timers, step: () => this.runner.perform(() => this.engine.settle()) },
    {
      dueAt: () => this.engine.agenda().trimming,
      step: () => this.runner.perform(() => this.engine.trim()),
      slackMs: TRIM_SLACK_MS,
    },
    this.jobs,
    new Forwarder(this.runner, async (target, offer) => {
      return (await this.env.QUEUES.getByName(target).run(offer)) as TransferAnswer[] | Refusal;
    }),
  ]);

  constructor(ctx: DurableObjectState, env: Env) {
    super(ctx, env);
    this.runner.listeners.push(this.upkeep, this.polls);
    void ctx.blockConcurrencyWhile(async () => {
      await this.alarms.load();
      if (env.FOLDQ_CLOCK) this.clock.setting = await directoryOf(env).clock();
    });
  }

  run(command: Command): Promise<unknown> {
    return this.runner.run(command);
  }

  read(query: Query): Promise<unknown> {
    return this.runner.read(query);
  }

  list(query: List): Promise<unknown> {
    return readPage(this.runner, query);
  }

  runJob(command: StartJob | Unsubscribe): Promise<JobResult | Refusal> {
    return this.jobs.run(command);
  }

  override async fetch(request: Request): Promise<Response> {
    const { command, waitMs } = await request.json<Poll>();
    return await this.polls.receive(command, waitMs, request.signal);
  }

  override async alarm(): Promise<void> {
    this.alarms.clear();
    await this.upkeep.catchUp();
  }

  /** The directory hears first, so a crash can leave a name with no queue but never a queue with no name. */
  async create(command: Create): Promise<Configured | Refusal> {
    const exists = await this.runner.perform(() => this.engine.state !== undefined);
    if (isRefusal(exists)) return exists;
    const refusal = refuseForwardingToSelf(command.name, command.settings);
    if (!exists && !refusal) await this.ctx.blockConcurrencyWhile(() => directoryOf(this.env).addQueue(command.name));
    return await this.runner.run(command);
  }

  async destroy(force: boolean): Promise<Refusal | undefined> {
    const outcome = await this.runner.perform(() => {
      if (!force && !this.engine.settle()) return BEHIND;
      // By force, even a queue that is too damaged to open can be deleted.
      const exists = force ? this.disk.exists() || this.engine.hasUncommitted : this.engine.state !== undefined;
      const counts = force ? undefined : this.engine.state?.head.counts;
      const refusal = refuseNotEmpty(`Queue ${this.name}`, counts ? heldBy(counts) : 0, force);
      if (refusal) return refusal;
      this.engine.commit();
      return { exists, erased: this.ctx.blockConcurrencyWhile(() => this.erase()) };
    });
    if (isRefusal(outcome)) return outcome;
    await outcome.erased;
    await this.runner.nextCommit();
    return outcome.exists ? undefined : queueNotFound(this.name);
  }

  /** For the manual clock. */
  setClock(setting: ClockSetting): void {
    if ((setting.frozenAt ?? 0) > this.clock.now()) this.clock.setting = setting;
  }

  /** For the manual clock: does all that is due, and says whether there was anything. */
  catchUp(): Promise<boolean> {
    return this.upkeep.catchUp();
  }

  /** Rows as Cloudflare bills them, since this object woke. */
  usage(): { rowsRead: number; rowsWritten: number; sizeBytes: number } {
    const { rowsRead, rowsWritten } = this.disk;
    return { rowsRead, rowsWritten: rowsWritten + this.alarms.writes, sizeBytes: this.disk.sizeBytes() };
  }

  private async erase(): Promise<void> {
    await this.ctx.storage.deleteAlarm();
    await this.ctx.storage.deleteAll();
    this.alarms.clear();
    this.engine.forget();
    await directoryOf(this.env).removeQueue(this.name);
  }
}
