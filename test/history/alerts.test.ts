import { expect, onTestFinished, test } from "vitest";
import { accepted, createQueue, receiptsOf, refusal, useServer } from "../http/served.ts";
import { spawnServer } from "../support/server.ts";
import { givenEndpoint, SECRET, verified } from "./endpoint.ts";

const server = useServer({ manualClock: true });

async function givenAlerts(thresholds, respond?) {
  const endpoint = await givenEndpoint(respond);
  const queue = await server.queue({ alerts: { url: endpoint.url, secret: SECRET, ...thresholds } });
  onTestFinished(() => queue.call("DELETE", "?force=true"));
  let seen = 0;
  /** What has been posted since the last look, once the clock has moved by this much. */
  async function newsAfter(ms) {
    await server.advance(ms);
    const fresh = endpoint.posts.slice(seen);
    seen += fresh.length;
    return fresh.map(verified).map(({ type, value }) => `${type} ${value}`);
  }
  return { endpoint, queue, newsAfter };
}

async function ackAll(queue) {
  await queue.post("/ack", { receipts: receiptsOf(await queue.receiveAll()) });
}

test("depth is told once as it starts and once as it clears", async () => {
  const { queue, endpoint, newsAfter } = await givenAlerts({ depth: 2 });
  await queue.send("a");
  expect(await newsAfter(0)).toEqual([]);

  await queue.send("b");
  expect(await newsAfter(0)).toEqual(["alert-started 2"]);
  const { at, firing } = await queue.get();
  expect(firing).toEqual(["depth"]);
  expect(verified(endpoint.posts[0])).toMatchObject({ queue: queue.name, alert: "depth", threshold: 2, at });

  await queue.send("c");
  expect(await newsAfter(60_000)).toEqual([]);
  await ackAll(queue);
  expect(await newsAfter(60_000)).toEqual(["alert-cleared 0"]);
  expect((await queue.get()).firing).toEqual([]);
});

test("the rate of dead letters is over a minute, and time alone clears it", async () => {
  const { queue, newsAfter } = await givenAlerts({ deadPerMinute: 2 });
  const die = () => queue.send("m").then(() => queue.rejectAll());
  await die();
  expect(await newsAfter(60_000)).toEqual([]);
  await die();
  expect(await newsAfter(10_000)).toEqual([]);
  await die();

  expect(await newsAfter(0)).toEqual(["alert-started 2"]);
  expect(await newsAfter(49_999)).toEqual([]);
  expect(await newsAfter(1)).toEqual(["alert-cleared 1"]);
  expect(await queue.post("/verify")).toMatchObject({ problems: [] });
});

test.each([0, 40])("age starts at its threshold, with %i more subscriptions", async (more) => {
  const { queue, newsAfter } = await givenAlerts({ oldestAgeMs: 5000 });
  for (let i = 0; i < more; i++) await queue.subscribe(`s${i}`, { filter: "none" });
  await queue.send("m");

  expect(await newsAfter(4999)).toEqual([]);
  expect(await newsAfter(1)).toEqual(["alert-started 5000"]);
  expect(await newsAfter(60_000)).toEqual([]);
  await ackAll(queue);
  expect(await newsAfter(1000)).toEqual(["alert-cleared 0"]);
});

test("one that starts a third time within ten minutes stays on for ten more", async () => {
  const { queue, newsAfter } = await givenAlerts({ depth: 1 });
  const news = [];
  for (let flaps = 0; flaps < 6; flaps++) {
    await queue.send("m");
    news.push(...(await newsAfter(0)));
    await ackAll(queue);
    news.push(...(await newsAfter(0)));
  }

  expect(news).toEqual(["alert-started 1", "alert-cleared 0", "alert-started 1", "alert-cleared 0", "alert-started 1"]);
  expect(await newsAfter(599_999)).toEqual([]);
  expect(await newsAfter(1)).toEqual(["alert-cleared 0"]);
});

test("a POST that fails is tried again under its id, and the next waits for it", async () => {
  const { queue, endpoint, newsAfter } = await givenAlerts({ depth: 1 }, () => [500]);
  await queue.send("m");
  expect(await newsAfter(0)).toEqual(["alert-started 1"]);
  await ackAll(queue);
  expect(await newsAfter(999)).toEqual([]);

  endpoint.respond = () => [200];
  expect(await newsAfter(1)).toEqual(["alert-started 1", "alert-cleared 0"]);
  const [first, retry, next] = endpoint.posts.map(({ headers }) => headers["webhook-id"]);
  expect([retry === first, next === first]).toEqual([true, false]);
});

test("a POST is given up after a day, and the log says why", async () => {
  const { queue, newsAfter } = await givenAlerts({ depth: 1 }, () => [500]);
  await queue.send("m");
  await newsAfter(0);

  expect(await newsAfter(86_400_000)).toEqual(["alert-started 1"]);
  expect(await newsAfter(86_400_000)).toEqual([]);
  expect(await queue.events("type=alert-posted")).toMatchObject([{ error: "HTTP 500" }]);
});

test("a mended URL is tried at once", async () => {
  const { queue, newsAfter } = await givenAlerts({ depth: 1 }, () => [404, { "retry-after": "3600" }]);
  await queue.send("m");
  await newsAfter(0);
  const mended = await givenEndpoint();

  accepted(await queue.call("PATCH", "", { alerts: { url: mended.url } }));
  await newsAfter(0);

  expect(mended.posts.map(verified)).toMatchObject([{ type: "alert-started" }]);
});

test("taking a threshold away clears its alert, and turning alerts off posts nothing", async () => {
  const { queue, newsAfter } = await givenAlerts({ depth: 1, oldestAgeMs: 1 });
  await queue.send("m");
  expect(await newsAfter(1)).toHaveLength(2);

  await queue.call("PATCH", "", { alerts: { depth: null } });
  expect(await newsAfter(0)).toEqual(["alert-cleared 0"]);
  await queue.call("PATCH", "", { alerts: null });
  expect(await newsAfter(0)).toEqual([]);
  expect((await queue.get()).firing).toEqual([]);
});

test("alerts with no secret make no queue", async () => {
  const reply = await server.call("PUT", "/v1/queues/unmade", { alerts: { url: "http://127.0.0.1/unused" } });

  expect(reply).toMatchObject(refusal(400, "invalid_request", "alerts.secret is required"));
  expect((await server.call("GET", "/v1/queues?prefix=unmade")).json.queues).toEqual([]);
});

test("a real alarm starts the age alert after a restart, and another restart does not repeat it", async () => {
  const endpoint = await givenEndpoint();
  const killed = await spawnServer();
  onTestFinished(killed.stop);
  const queue = await createQueue(killed, "jobs", { alerts: { url: endpoint.url, secret: SECRET, oldestAgeMs: 1500 } });
  await queue.send("m");

  await killed.restart();
  expect(verified(await endpoint.post(1))).toMatchObject({ type: "alert-started", alert: "oldestAgeMs" });
  await expect.poll(() => queue.events("type=alert-posted"), { timeout: 30_000 }).toHaveLength(1);

  await killed.restart();
  await ackAll(queue);
  expect(verified(await endpoint.post(2))).toMatchObject({ type: "alert-cleared", alert: "oldestAgeMs" });
});
