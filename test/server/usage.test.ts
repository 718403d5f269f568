import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished, test } from "vitest";
import { startTestServer } from "../support/server.ts";

/** workerd drops an object after 10 idle seconds, and gives no signal when it does. */
const IDLE_MS = 13_000;

test("asking for a queue's usage does not keep it awake", async () => {
  const server = await startTestServer({ manualClock: true });
  onTestFinished(server.stop);
  await server.call("PUT", "/v1/queues/jobs");
  expect((await server.usage("jobs")).rowsWritten).toBeGreaterThan(0);

  // Rows are counted from the wake.
  do await sleep(IDLE_MS);
  while ((await server.usage("jobs")).rowsWritten > 0);
});
