import { type Figure, formatted } from "./report.ts";
import { BenchError, type Run } from "./run.ts";
import { median } from "./statistics.ts";

export const CLIENTS = 8;
export const BATCH = 100;
export const BODY = "x".repeat(100);

export const ROUNDS = 5;
const ROUND_MS = 2000;

/** One queue of some system, with its clients connected. */
export interface Contender {
  name: string;
  /** One client sends a batch, and then as many messages are received and acked. */
  cycle(client: number): Promise<void>;
  /** By the server's own count: how many it has had acked, and how many more it holds than at first. */
  tally(): Promise<{ acked: number; left: number }>;
}

/** Keeps every client at `work` until the time is up, and gives how often it was done. */
export async function keepBusy(durationMs: number, work: (client: number) => Promise<unknown>): Promise<number> {
  const end = performance.now() + durationMs;
  let done = 0;
  const clients = Array.from({ length: CLIENTS }, async (_, client) => {
    do {
      await work(client);
      done += 1;
    } while (performance.now() < end);
  });
  await Promise.all(clients);
  return done;
}

/** Something whose rate is measured, in messages a second. */
export interface Lane {
  name: string;
  round(): Promise<number>;
}

type FigureOfEach<T> = { [I in keyof T]: Figure };

/** Each one's median rate. They take turns, so that a slow spell of the machine falls on all alike. */
export async function takeTurns<T extends Lane[]>(...lanes: T): Promise<FigureOfEach<T>> {
  const results = lanes.map((lane) => ({ lane, rates: [] as number[] }));
  // The first round warms up.
  for (let round = 0; round <= ROUNDS; round++) {
    for (const { lane, rates } of results) {
      const rate = await lane.round();
      if (round > 0) rates.push(rate);
    }
  }
  return results.map(({ lane, rates }) => rateFigure(lane.name, rates)) as FigureOfEach<T>;
}

export async function race<T extends Contender[]>(run: Run, ...contenders: T): Promise<FigureOfEach<T>> {
  const lanes = contenders.map((each) => ({ name: each.name, round: () => checkedRate(each, run.scaled(ROUND_MS)) }));
  return (await takeTurns(...lanes)) as FigureOfEach<T>;
}

export async function secondsFor(work: () => Promise<unknown>): Promise<number> {
  const began = performance.now();
  await work();
  return (performance.now() - began) / 1000;
}

async function checkedRate(contender: Contender, durationMs: number): Promise<number> {
  const before = await contender.tally();
  const began = performance.now();
  const sent = BATCH * (await keepBusy(durationMs, (client) => contender.cycle(client)));
  const seconds = (performance.now() - began) / 1000;
  const { acked, left } = await contender.tally();
  if (acked - before.acked !== sent || left !== 0) {
    throw new BenchError(`${contender.name} was sent ${sent}, but has ${acked - before.acked} acked and ${left} left.`);
  }
  return sent / seconds;
}

function rateFigure(name: string, rates: number[]): Figure {
  const note = `rounds from ${formatted(Math.min(...rates))} to ${formatted(Math.max(...rates))}`;
  return { name, value: median(rates), unit: "msg/s", note };
}
