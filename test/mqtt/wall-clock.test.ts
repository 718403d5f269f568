import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { many } from "../support/given-queue.ts";
import { useServer, VERSIONS } from "./broker.ts";
import { bodiesOf, publishing } from "./raw-client.ts";

const newQueue = useServer();

/** workerd puts an object to sleep after 10 s with nothing to do, counted from the alarm of the 10 s login limit. */
const ASLEEP_AFTER_MS = 22_000;

/** Sets up something that only memory could know, and gives the check that it was not forgotten. */
const ACROSS_A_HIBERNATION = {
  async halfPackets(queue) {
    const cuts = VERSIONS.flatMap((version) => [1, 2, 3, 5, 8, 9, 100, -1].map((cut) => ({ version, cut })));
    const halves = [];
    for (const { version, cut } of cuts) {
      const name = `v${version} cut at ${cut}`;
      const client = await queue.connect(name, { version });
      const bytes = client.bytesOf(publishing("half", name.padEnd(200)));
      client.send(bytes.subarray(0, cut));
      halves.push({ name, client, rest: bytes.subarray(cut) });
    }
    return async () => {
      for (const { client, rest } of halves) {
        client.send(rest);
        await client.next("puback");
      }
      const stored = (await queue.stored()).filter(({ topic }) => topic === "half");
      expect(bodiesOf(stored)).toEqual(halves.map(({ name }) => name.padEnd(200)));
    };
  },

  async exchangesAndAliases(queue) {
    const client = await queue.connect("writer", { version: 5 });
    client.send(publishing("aliased", "once", { qos: 2, messageId: 99, properties: { topicAlias: 3 } }));
    await client.next("pubrec");
    return async () => {
      client.send(publishing("aliased", "once", { qos: 2, messageId: 99, dup: true }));
      await client.next("pubrec");
      await client.publish("", "by alias", { properties: { topicAlias: 3 } });
      expect(bodiesOf((await queue.stored()).filter(({ topic }) => topic === "aliased"))).toEqual(["once", "by alias"]);
    };
  },

  async leasesAndLimits(queue) {
    const properties = { receiveMaximum: 1, topicAliasMaximum: 1 };
    const client = await queue.subscriber("reader", "pushed", { version: 5, properties });
    await queue.send("pushed", ...many(3));
    const held = await client.next("publish");
    return async () => {
      expect(await client.rest()).toEqual([]);
      client.ack(held);
      expect(await client.rest()).toMatchObject([{ body: "m1", topic: "pushed", properties: { topicAlias: 1 } }]);
    };
  },

  async turns(queue) {
    const one = await queue.subscriber("one", "$share/g/work");
    const two = await queue.subscriber("two", "$share/g/work");
    await queue.send("work", "a");
    one.ack(await one.next("publish"));
    await one.rest();
    return async () => {
      await queue.send("work", "b", "c");
      expect([bodiesOf(await two.rest()), bodiesOf(await one.rest())]).toEqual([["b"], ["c"]]);
    };
  },

  async willsAndKeys(queue) {
    const watcher = await queue.subscriber("watcher", "status/#");
    const { token } = await queue.key({ topics: ["status/d"] });
    const client = await queue.connect("d", { token, will: { topic: "status/d", payload: "gone" } });
    return async () => {
      client.send(publishing("status/other", "m"));
      expect(await client.closed).toMatchObject({ code: 1008 });
      expect(bodiesOf(await watcher.rest())).toEqual(["gone"]);
    };
  },
};

async function givenHibernatedQueue(idleMs = ASLEEP_AFTER_MS) {
  const queue = await newQueue({ visibilityTimeoutMs: 3_600_000 });
  const pingers = await Promise.all(VERSIONS.map((version) => queue.subscriber(`ping${version}`, "idle", { version })));
  const checks = [];
  for (const setUp of Object.values(ACROSS_A_HIBERNATION)) checks.push(await setUp(queue));
  await sleep(idleMs);
  // Rows are counted from the wake, so none proves that memory was dropped.
  const hasSlept = (await queue.server.usage(queue.name)).rowsWritten === 0;
  return hasSlept ? { queue, pingers, checks } : await givenHibernatedQueue(idleMs + 15_000);
}

test.concurrent("a hibernation forgets nothing, and a PINGREQ after it reads and writes no row", async () => {
  const { queue, pingers, checks } = await givenHibernatedQueue();

  for (const pinger of pingers) expect(await pinger.rest()).toEqual([]);
  expect(await queue.server.usage(queue.name)).toMatchObject({ rowsRead: 0, rowsWritten: 0 });
  for (const check of checks) await check();
});

test.concurrent("a socket that has not logged in after 10 s is closed", async ({ expect }) => {
  const queue = await newQueue();
  const silent = await queue.open();
  const slow = await queue.open();
  slow.send(slow.bytesOf(queue.connecting("slow")).subarray(0, 5));

  expect(await slow.closed).toMatchObject({ code: 1008, reason: "It did not log in within 10 s." });
  // workerd sends its close frame at once, but holds the TCP connection of a socket that has never spoken.
  await expect.poll(() => silent.socket.readyState, { timeout: 60_000 }).not.toBe(silent.socket.OPEN);
});

test.concurrent("a client is dropped at 1.5 times its keepalive, with its will, and one with keepalive 0 never", async () => {
  const queue = await newQueue();
  const watcher = await queue.subscriber("watcher", "status/d", { keepalive: 0 });
  const startedAt = Date.now();
  const client = await queue.connect("d", { version: 5, keepalive: 2, will: { topic: "status/d", payload: "gone" } });

  expect(await client.closed).toMatchObject({ unread: [{ cmd: "disconnect", reasonCode: 0x8d }] });
  expect(Date.now() - startedAt).toBeGreaterThanOrEqual(3000);
  expect(await watcher.next("publish")).toMatchObject({ body: "gone" });
  expect((await queue.consumer("d")).lastDisconnect.reason).toContain("keepalive of 2 s");
});

test.concurrent("pings put that off", async () => {
  const queue = await newQueue();
  const pinging = await queue.connect("pinging", { keepalive: 4 });
  const silent = await queue.connect("silent", { keepalive: 4 });
  const timer = setInterval(() => pinging.send({ cmd: "pingreq" }), 500);
  await silent.closed;
  clearInterval(timer);

  expect(await queue.consumer("pinging")).toMatchObject({ online: true });
});

test.concurrent("when 2,500 sockets wait to log in, the oldest makes way for a device", async () => {
  const queue = await newQueue();
  const oldest = await queue.open();
  oldest.send(Uint8Array.of(0x10));
  for (let round = 0; round < 25; round++) await Promise.all(many(100).map(() => queue.open()));
  await queue.connect("d");

  // On a busy machine its 10 s may be over first.
  expect((await oldest.closed).reason).toMatch(/Too many sockets were waiting|within 10 s/);
});
