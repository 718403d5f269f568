import { randomInt, randomUUID } from "node:crypto";
import { BATCH } from "./load.ts";
import { formatted } from "./report.ts";
import type { Run } from "./run.ts";
import type { Queue } from "./systems/foldq.ts";

const LARGEST_SEND = 1000;
const MOST_DELIVERIES_PER_SEND = 20_000;

/** A way for a queue to be big. */
export interface Backlog {
  name: string;
  /** Yields after each call, so that it can be watched. */
  fill(queue: Queue): AsyncIterable<unknown>;
  /** Calls of one commit each, small and large, since each kind brings on a checkpoint in its own way. */
  steps: ((queue: Queue) => Promise<unknown>)[];
  /** What each client does, over and over, under load. */
  work(queue: Queue): Promise<void>;
}

async function* sendAll(queue: Queue, count: number, batch: number, options?: () => object) {
  for (let sent = 0; sent < count; sent += batch) yield await queue.send(Math.min(batch, count - sent), options);
}

function ofOneSubscription(name: string, count: number, options?: () => object): Backlog {
  return {
    name: `${formatted(count)} ${name}`,
    fill: (queue) => sendAll(queue, count, LARGEST_SEND, options),
    steps: [(queue) => queue.send(1, options), (queue) => queue.send(BATCH, options)],
    async work(queue) {
      await queue.send(BATCH, options);
      await queue.consume(BATCH);
    },
  };
}

export function waiting(run: Run): Backlog {
  return ofOneSubscription("waiting", run.scaled(1_000_000));
}

export function randomDedupKeys(run: Run): Backlog {
  return ofOneSubscription("random dedup keys", run.scaled(300_000), () => ({ dedupKey: randomUUID() }));
}

export function broadcast(run: Run): Backlog {
  const each = 300;
  const names = Array.from({ length: run.scaled(2000) }, (_, i) => (i === 0 ? "default" : `device-${i}`));
  const anyName = () => names[randomInt(names.length)];
  return {
    name: `${formatted(names.length)} subscriptions of ${each}`,
    async *fill(queue) {
      for (const name of names.slice(1)) yield await queue.call("PUT", `/subscriptions/${name}`, { filter: "#" });
      yield* sendAll(queue, each, Math.floor(MOST_DELIVERIES_PER_SEND / names.length));
    },
    steps: [(queue) => queue.receive(1, anyName()), (queue) => queue.send(1)],
    async work(queue) {
      await queue.send(1);
      await queue.consume(1, anyName());
    },
  };
}
