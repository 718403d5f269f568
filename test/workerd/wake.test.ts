import { abortAllDurableObjects } from "cloudflare:test";
import { createHash } from "node:crypto";
import { expect, test } from "vitest";
import { liveQueue } from "./live-queue.ts";

/** Keys in no order, and the same on every run. */
function scatteredKeys() {
  let count = 0;
  return () => ({ dedupKey: createHash("sha256").update(String(count++)).digest("hex") });
}

async function rowsReadByWake(queue) {
  await abortAllDurableObjects();
  expect(await queue.receive()).toHaveLength(1);
  return (await queue.usage()).rowsRead;
}

/** Sends one message at a time until a checkpoint is made, and gives how many that took. */
function sendsToCheckpoint(queue, options) {
  return queue.drive(async ({ send, checkpointSeq }) => {
    const before = checkpointSeq();
    let sends = 0;
    for (; checkpointSeq() === before; sends++) await send(1, options);
    return sends;
  });
}

/** The two worst wakes: with the longest tail, and with a receive that itself falls due for the checkpoint. */
async function worstWakes(queue, options?) {
  await sendsToCheckpoint(queue, options);
  const cycle = await sendsToCheckpoint(queue, options);
  await queue.drive(async ({ send }) => {
    for (let sends = 0; sends < cycle - 2; sends++) await send(1, options);
  });
  return [await rowsReadByWake(queue), await rowsReadByWake(queue)];
}

/** Otherwise a wake could read them all and pass. */
async function expectManyPages(queue) {
  const [{ pages }] = await queue.sql("SELECT count(*) AS pages FROM pages");
  expect(pages).toBeGreaterThan(300);
}

test("with a large backlog, a wake and a receive read under 300 rows", async () => {
  const queue = await liveQueue();
  for (let batch = 0; batch < 50; batch++) await queue.send(1000);
  await expectManyPages(queue);

  for (const rows of await worstWakes(queue)) expect(rows).toBeLessThan(300);
});

test("with many random dedup keys, a wake and a receive read under 300 rows", async () => {
  const queue = await liveQueue();
  const nextKey = scatteredKeys();
  for (let batch = 0; batch < 30; batch++) await queue.send(1000, nextKey);
  await expectManyPages(queue);

  expect(await rowsReadByWake(queue)).toBeLessThan(300);
  for (const rows of await worstWakes(queue, nextKey)) expect(rows).toBeLessThan(300);
  expect(await queue.send(1, scatteredKeys())).toMatchObject([{ duplicate: true }]);
});
