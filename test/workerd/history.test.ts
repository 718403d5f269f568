import { abortAllDurableObjects } from "cloudflare:test";
import { expect, test, vi } from "vitest";
import { liveQueue } from "./live-queue.ts";

const DAY_MS = 86_400_000;

test("a deployed Worker takes only public https URLs", async () => {
  // It holds no message and has no threshold, so nothing is ever posted.
  const queue = await liveQueue();
  const secret = "s";

  for (const [path, setting] of [
    ["", "alerts"],
    ["/subscriptions/default", "webhook"],
  ]) {
    const put = (url) => queue.request("PUT", path, { [setting]: { url, secret } });
    for (const url of ["http://example.com/", "https://127.0.0.1/", "https://localhost/"]) {
      expect(await put(url)).toMatchObject({
        status: 400,
        body: { error: { message: expect.stringContaining(`${setting}.url must`) } },
      });
    }
    expect((await put("https://example.com/")).status).toBe(200);
  }
});

test("verify answers for a queue that is too damaged to open", async () => {
  const queue = await liveQueue();
  await queue.send(3);
  await queue.sql("UPDATE log SET checksum = checksum + 1 WHERE id = 1");
  await abortAllDurableObjects();

  expect((await queue.request("GET", "")).status).toBe(503);
  expect(await queue.call("POST", "/verify")).toMatchObject({
    ok: false,
    problems: ["Row 1 of log fails its checksum."],
  });
});

test("alerts that have started leave an idle queue with no alarm", async () => {
  const posts = vi.spyOn(globalThis, "fetch").mockImplementation(async () => new Response());
  const queue = await liveQueue({ historyMs: 60_000 });
  // No request can be made to this, should the mock ever be missed.
  const alerts = { url: "about:blank", secret: "s", depth: 1, oldestAgeMs: 5000, deadPerMinute: 1 };
  await queue.inside((object) => object.run({ type: "configure", caller: { name: "admin" }, settings: { alerts } }));
  await queue.send();

  expect(await queue.pass(DAY_MS)).toBeLessThan(6);
  expect(posts.mock.calls.map(([, { body }]) => JSON.parse(body).alert)).toEqual(["depth", "oldestAgeMs"]);
  expect(await queue.alarmAt()).toBeNull();
});
