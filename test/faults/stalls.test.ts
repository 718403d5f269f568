import { expect, test } from "vitest";
import { many, useServer } from "../http/served.ts";

const server = useServer({ manualClock: true });

const THOUSANDS = 12;
const COUNT = THOUSANDS * 1000;
const MINUTE_MS = 60_000;

async function givenBacklog(settings) {
  const queue = await server.queue(settings);
  await queue.subscribe("default", { filter: queue.name });
  for (let i = 0; i < THOUSANDS; i++) await queue.send(...many(1000));
  return queue;
}

/** Keeps sending during `work`. The log then shows how many sends got in among the events of `type`, with no timing. */
async function sendsAmong(queue, type, work) {
  let isWorking = true;
  const keepSending = async () => {
    while (isWorking) await queue.send({ body: "meanwhile", topic: "other" });
  };
  const working = work().finally(() => {
    isWorking = false;
  });
  await Promise.all([working, keepSending(), keepSending()]);

  const events = await queue.events(`type=${type},sent`);
  const types = events.map((event) => event.type);
  const during = types.slice(types.indexOf(type), types.lastIndexOf(type) + 1);
  const sends = during.filter((each) => each === "sent").length;
  expect(during.length - sends).toBe(COUNT);
  return sends;
}

test("sends are answered while thousands of messages expire at one moment", async () => {
  const queue = await givenBacklog({ ttlMs: MINUTE_MS });

  expect(await sendsAmong(queue, "expired", () => server.advance(MINUTE_MS))).toBeGreaterThan(2);
});

test("sends are answered while thousands of leases run out at one moment", async () => {
  const queue = await givenBacklog({ visibilityTimeoutMs: MINUTE_MS });
  for (let i = 0; i < THOUSANDS; i++) await queue.receiveAll();

  expect(await sendsAmong(queue, "timed-out", () => server.advance(MINUTE_MS))).toBeGreaterThan(2);
});

test("sends are answered while thousands are purged", async () => {
  const queue = await givenBacklog();

  expect(await sendsAmong(queue, "purged", () => queue.post("/purge", { states: ["ready"] }))).toBeGreaterThan(2);
});

test("sends are answered while thousands are redriven", async () => {
  const queue = await givenBacklog();
  for (let i = 0; i < THOUSANDS; i++) await queue.rejectAll();

  expect(await sendsAmong(queue, "redriven", () => queue.post("/redrive"))).toBeGreaterThan(2);
});
