import { type Backlog, broadcast, randomDedupKeys, waiting } from "../backlogs.ts";
import type { Inspector } from "../inspector.ts";
import { keepBusy, race } from "../load.ts";
import { atLeast, type Figure, under } from "../report.ts";
import { BenchError, type Run, type Section } from "../run.ts";
import { Foldq, type Queue } from "../systems/foldq.ts";

const WAKE_ROWS = under(300);
const MEMORY_MB = under(16);
const SAMPLE_EVERY_MS = 250;
const SAMPLES_WHILE_WORKED = 20;

/** How far towards the next checkpoint each wake is taken. */
const WAKE_POINTS = [0, 0.5, 0.99, 1];

/** A commit writes a row of the log and perhaps the alarm. One that writes more has made a checkpoint. */
const PLAIN_COMMIT_ROWS = 2;
const LONGEST_CYCLE = 2000;

/** No lease runs out, so no alarm wakes a queue before it is measured. */
const SETTINGS = { visibilityTimeoutMs: 3_600_000 };

export const depth: Section = {
  name: "depth",
  method: `A wake is a restart and one receive: the worst of several, from one checkpoint to just before the next.
Memory is the isolate's heap and array buffers after a full collection, less that with one empty queue awake.
Under load it is the highest sample, taken between calls while the queue is filled and then worked.`,

  async measure(run) {
    const figures: Figure[] = [];
    const deep = await measureBacklog(run, waiting(run), (foldq, queue) => againstEmpty(run, foldq, queue));
    figures.push(...deep);
    for (const backlog of [randomDedupKeys(run), broadcast(run)]) figures.push(...(await measureBacklog(run, backlog)));
    return figures;
  },
};

type Extra = (foldq: Foldq, queue: Queue) => Promise<Figure[]>;

async function measureBacklog(run: Run, backlog: Backlog, extra?: Extra): Promise<Figure[]> {
  const foldq = await Foldq.start(run);
  const queue = await foldq.createQueue("deep", SETTINGS);
  const inspector = await foldq.restartInspected();
  await queue.call("POST", "/receive", {});
  const emptyBytes = await inspector.liveBytes();
  const megabytes = (bytes: number) => (bytes - emptyBytes) / 1e6;

  const loadedBytes = await peakBytesUnderLoad(run, backlog, queue, inspector);
  const { sizeBytes } = await queue.usage();
  const wakes: Wake[] = [];
  for (const step of backlog.steps) wakes.push(...(await wakesAcrossCycle(foldq, queue, () => step(queue))));
  const rowsRead = Math.max(...wakes.map((wake) => wake.rowsRead));
  const plainRows = Math.max(...wakes.map((wake) => (wake.checkpointed ? 0 : wake.rowsRead)));
  const note = `${plainRows} where the receive made no checkpoint`;
  const wokenBytes = Math.max(...wakes.map((wake) => wake.liveBytes));

  const figures: Figure[] = [
    { name: "read by a wake", value: rowsRead, unit: "rows", target: WAKE_ROWS, note },
    { name: "memory after a wake", value: megabytes(wokenBytes), unit: "MB", target: MEMORY_MB },
    { name: "memory under load", value: megabytes(loadedBytes), unit: "MB", target: MEMORY_MB },
    { name: "stored, with history", value: sizeBytes / 1e6, unit: "MB" },
    ...((await extra?.(foldq, queue)) ?? []),
  ];
  await foldq.stop();
  return figures.map((figure) => ({ ...figure, name: `${backlog.name}: ${figure.name}` }));
}

async function peakBytesUnderLoad(run: Run, backlog: Backlog, queue: Queue, inspector: Inspector): Promise<number> {
  const samples: number[] = [];
  let nextSampleAt = 0;
  for await (const _ of backlog.fill(queue)) {
    if (performance.now() < nextSampleAt) continue;
    samples.push(await inspector.liveBytes());
    nextSampleAt = performance.now() + SAMPLE_EVERY_MS;
  }
  for (let sample = 0; sample < run.scaled(SAMPLES_WHILE_WORKED); sample++) {
    await keepBusy(SAMPLE_EVERY_MS, () => backlog.work(queue));
    samples.push(await inspector.liveBytes());
  }
  return Math.max(...samples);
}

async function againstEmpty(run: Run, foldq: Foldq, queue: Queue): Promise<Figure[]> {
  await foldq.restart();
  const other = await foldq.createQueue("empty", SETTINGS);
  const [deep, empty] = await race(
    run,
    await queue.asContender("throughput"),
    await other.asContender("an empty queue beside it"),
  );
  return [deep, empty, { name: "share of that", value: deep.value / empty.value, unit: "x", target: atLeast(0.5) }];
}

interface Wake {
  rowsRead: number;
  /** Whether its receive was the commit that brought on a checkpoint. */
  checkpointed: boolean;
  liveBytes: number;
}

async function wakesAcrossCycle(foldq: Foldq, queue: Queue, step: () => Promise<unknown>): Promise<Wake[]> {
  await stepsToCheckpoint(queue, step);
  const longestTail = (await stepsToCheckpoint(queue, step)) - 1;
  const wakes: Wake[] = [];
  let commits = 0;
  for (const point of new Set(WAKE_POINTS.map((share) => Math.floor(share * longestTail)))) {
    for (; commits < point; commits++) await step();
    const inspector = await foldq.restartInspected();
    await queue.receive(1);
    commits += 1;
    const liveBytes = await inspector.liveBytes();
    const { rowsRead, rowsWritten } = await queue.usage();
    wakes.push({ rowsRead, checkpointed: rowsWritten > PLAIN_COMMIT_ROWS, liveBytes });
  }
  return wakes;
}

async function stepsToCheckpoint(queue: Queue, step: () => Promise<unknown>): Promise<number> {
  let before = await queue.usage();
  for (let steps = 1; steps <= LONGEST_CYCLE; steps++) {
    await step();
    const after = await queue.usage();
    if (after.rowsWritten - before.rowsWritten > PLAIN_COMMIT_ROWS) return steps;
    before = after;
  }
  throw new BenchError(`${queue.name} made no checkpoint in ${LONGEST_CYCLE} commits.`);
}
