import { abortAllDurableObjects, runInDurableObject } from "cloudflare:test";
import { env } from "cloudflare:workers";
import { expect, onTestFinished, test, vi } from "vitest";
import { liveQueue } from "./live-queue.ts";

const directory = () => env.DIRECTORY.getByName("directory");

async function revokeLentKey() {
  const { id } = await directory().createKey({ name: "device", queues: ["*"], actions: ["send"] });
  await directory().lendKey(id, "fleet");
  await directory().revokeKey(id);
}

/** Rings the alarm of a directory that has lost its memory, and gives the seconds that it had to wait for that. */
async function ring() {
  await abortAllDurableObjects();
  return await runInDurableObject(directory(), async (object, { storage }) => {
    const at = await storage.getAlarm();
    if (at === null) return null;
    const waitMs = at - Date.now();
    vi.setSystemTime(at);
    await storage.deleteAlarm();
    await object.alarm();
    return waitMs / 1000;
  });
}

test("a queue that does not answer a revocation is asked ever more seldom, until it does", async () => {
  await liveQueue();
  const outage = vi.spyOn(env.QUEUES, "getByName").mockImplementation(() => {
    throw new Error("The queue is down.");
  });
  onTestFinished(() => outage.mockRestore());
  await revokeLentKey();

  const waits = [];
  while (waits.length < 12) waits.push(await ring());
  expect(waits).toEqual([10, 10, 20, 40, 80, 160, 320, 640, 1280, 2560, 3600, 3600]);

  await revokeLentKey();
  expect(await ring()).toBe(10);

  outage.mockRestore();
  expect([await ring(), await ring(), await ring()]).toEqual([10, 20, null]);
});
