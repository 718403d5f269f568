import { abortAllDurableObjects } from "cloudflare:test";
import { createHash } from "node:crypto";
import { expect, test } from "vitest";
import { TUNING } from "../../worker/durable/store/tuning.ts";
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

/** Wakes the queue all the way round a checkpoint cycle, since a wake reads the most just before a checkpoint. */
async function worstWake(queue, options?) {
  const commitsPerWake = 10;
  let worst = 0;
  for (let commits = 0; commits <= TUNING.tailRows + commitsPerWake; commits += commitsPerWake) {
    worst = Math.max(worst, await rowsReadByWake(queue));
    await queue.drive(async ({ send }) => {
      for (let sends = 1; sends < commitsPerWake; sends++) await send(1, options);
    });
  }
  return worst;
}

/** Otherwise a wake could read them all and pass. */
async function expectManyPages(queue) {
  const [{ pages }] = await queue.sql("SELECT count(*) AS pages FROM pages");
  expect(pages).toBeGreaterThan(300);
}

test("with a large backlog, a wake and a receive read under 300 rows", async () => {
  const queue = await liveQueue();
  for (let batch = 0; batch < 40; batch++) await queue.send(1000);
  await expectManyPages(queue);

  expect(await worstWake(queue)).toBeLessThan(300);
});

test("with many random dedup keys, a wake and a receive read under 300 rows", async () => {
  const queue = await liveQueue();
  const nextKey = scatteredKeys();
  for (let batch = 0; batch < 20; batch++) await queue.send(1000, nextKey);
  await expectManyPages(queue);

  expect(await rowsReadByWake(queue)).toBeLessThan(300);
  expect(await worstWake(queue, nextKey)).toBeLessThan(300);
  expect(await queue.send(1, scatteredKeys())).toMatchObject([{ duplicate: true }]);
});
