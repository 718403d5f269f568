import { Queue, Worker } from "bullmq";
import { BATCH, BODY, CLIENTS, type Contender } from "../load.ts";
import type { Run } from "../run.ts";
import type { RedisServer } from "./redis.ts";

/**
 * `addBulk`, and a worker for each client that takes many jobs at once, since BullMQ has no batch receive or ack.
 * Completed jobs are kept, as Foldq's are.
 */
export async function bullMq(run: Run, server: RedisServer, concurrency: number): Promise<Contender> {
  const name = `jobs-${concurrency}`;
  const admin = new Queue(name, { connection: server.connect() });
  const producers = Array.from({ length: CLIENTS }, () => new Queue(name, { connection: server.connect() }));
  const workers = producers.map(() => {
    return new Worker(name, async () => {}, { connection: server.connect(), concurrency });
  });
  run.defer(() => Promise.all([admin, ...producers, ...workers].map((each) => each.close())));

  // Each time a batch's worth is completed, the client that has waited longest goes on.
  const waiting: (() => void)[] = [];
  let completed = 0;
  for (const worker of workers) {
    worker.on("completed", () => {
      completed += 1;
      if (completed % BATCH === 0) waiting.shift()?.();
    });
    await worker.waitUntilReady();
  }

  return {
    name: `BullMQ, concurrency ${concurrency}`,
    async cycle(client) {
      const done = new Promise<void>((resolve) => waiting.push(resolve));
      await (producers[client] as Queue).addBulk(Array.from({ length: BATCH }, () => ({ name: "job", data: BODY })));
      await done;
    },
    async tally() {
      return { acked: await admin.getCompletedCount(), left: (await admin.count()) + (await admin.getActiveCount()) };
    },
  };
}
