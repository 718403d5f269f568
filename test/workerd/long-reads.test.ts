import { expect, onTestFinished, test } from "vitest";
import { STEP } from "../../worker/durable/core/limits.ts";
import { liveQueue } from "./live-queue.ts";

const CPU_ALLOWANCE_MS = 30_000;

/** A quiet queue whose 250 dead letters take 125 steps to read through. */
async function givenManySteps() {
  const queue = await liveQueue();
  await queue.send(250);
  const receipts = (await queue.receive(250)).map(({ receipt }) => receipt);
  await queue.call("POST", "/nack", { receipts, deadLetter: true });
  await queue.pass(60_000);
  const { entries } = STEP;
  Object.assign(STEP, { entries: 2 });
  onTestFinished(() => void Object.assign(STEP, { entries }));
  return queue;
}

test.each([
  ["a dry run", "POST", "/redrive", { dryRun: true }],
  ["a tally of causes", "GET", "/dead"],
  ["a series", "GET", "/series?points=240"],
  ["a search that finds nothing", "GET", "/messages?state=dead&header=a=b"],
])("%s of many steps sets an alarm, which renews its CPU time", async (_, method, path, body?) => {
  const queue = await givenManySteps();
  expect(await queue.alarmAt()).toBeGreaterThan(Date.now() + CPU_ALLOWANCE_MS);

  await queue.call(method, path, body);

  expect(await queue.alarmAt()).toBeLessThan(Date.now() + CPU_ALLOWANCE_MS);
  expect(await queue.pass(3_600_000)).toBe(1);
});

test("reads of a few steps write no row", async () => {
  const queue = await givenManySteps();
  const { rowsWritten } = await queue.usage();

  await queue.call("GET", "/series");
  await queue.call("GET", "/messages?state=dead&limit=10");

  expect(await queue.usage()).toMatchObject({ rowsWritten });
});
