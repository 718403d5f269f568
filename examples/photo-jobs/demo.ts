import { fork } from "node:child_process";
import { once } from "node:events";
import { mkdir, writeFile } from "node:fs/promises";
import { join, resolve } from "node:path";
import type { EventType } from "foldq";
import { takePhoto } from "./pictures.ts";
import { acceptUpload } from "./producer.ts";
import { photos } from "./queue.ts";

const BURST = 500;

const folder = resolve(process.argv[2] ?? "photos");
const pathOf = (name: string) => join(folder, `${name}.pgm`);

function startWorker(...args: string[]) {
  const child = fork(join(import.meta.dirname, "worker.ts"), args);
  return { child, exited: once(child, "exit") };
}

/** Follows the log until each of these messages has had such an event. */
async function until(type: EventType, ids: string[]): Promise<void> {
  const waiting = new Set<string | undefined>(ids);
  for await (const { messageId } of photos.tail({ type, after: 0 })) {
    if (waiting.delete(messageId) && waiting.size === 0) return;
  }
}

async function printHistory(id: string): Promise<void> {
  const steps = [];
  for await (const { type } of photos.events({ ids: [id] })) if (type !== "readied") steps.push(type);
  console.log(`  history: ${steps.join(", ")}`);
}

await mkdir(folder, { recursive: true });
await photos.create({ visibilityTimeoutMs: 3000, maxReceives: 3, backoff: { initialMs: 100 } });

console.log("A crash: a worker dies with a job in hand, and the pool gets it when the lease runs out.");
const orphan = await acceptUpload(pathOf("beach"), takePhoto());
await startWorker("doomed", "crash").exited;
const pool = ["worker-1", "worker-2", "worker-3"].map((name) => startWorker(name));
try {
  await until("acked", [orphan]);
  await printHistory(orphan);

  console.log("A poison job: half an upload fails three times, and is set aside.");
  const poison = await acceptUpload(pathOf("torn"), takePhoto().subarray(0, 2000));
  await until("dead-lettered", [poison]);
  for await (const { dead } of photos.messages({ state: "dead" })) console.log(`  dead letter: ${dead?.error}`);

  console.log(`A burst: ${BURST} uploads at once, which the SDK sends in batches.`);
  const uploads = Array.from({ length: BURST }, (_, i) => acceptUpload(pathOf(`party-${i}`), takePhoto()));
  await until("acked", await Promise.all(uploads));

  console.log("A redrive: the torn photo is uploaded again, and its job is run again.");
  await writeFile(pathOf("torn"), takePhoto());
  await photos.redrive();
  await until("acked", [poison]);
  await printHistory(poison);
} finally {
  console.log("The pool stops.");
  for (const { child } of pool) child.kill("SIGTERM");
  await Promise.all(pool.map(({ exited }) => exited));
}

const { counts } = await photos.describe();
console.log(`${counts.sent} sent, ${counts.acked} done, ${counts.dead} dead. The thumbnails are in ${folder}.`);
