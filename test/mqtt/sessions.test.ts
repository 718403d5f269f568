import { describe, expect, test } from "vitest";
import { many } from "../support/given-queue.ts";
import { useServer, VERSIONS } from "./broker.ts";
import { bodiesOf, publishing } from "./raw-client.ts";

const newQueue = useServer();

const will = { topic: "status/d", payload: "gone", qos: 1 };

describe.each(VERSIONS)("in version %i", (version) => {
  const stored = { version, stored: true };

  test("a stored session is given what came while it was away, and a clean start discards it", async () => {
    const queue = await newQueue();
    const first = await queue.subscriber("d", "commands/#", stored);
    await first.disconnect();
    await queue.send("commands/d", "a", "b");
    expect(await queue.consumer("d")).toMatchObject({ protocol: "mqtt", online: false, backlog: 2 });

    const second = await queue.connect("d", stored);
    expect(bodiesOf(await second.rest())).toEqual(["a", "b"]);
    expect(await queue.consumer("d")).toMatchObject({ online: true, inFlight: 2, backlog: 0 });
    const third = await queue.connect("d", { version });
    expect(await third.rest()).toEqual([]);
    expect([first, second, third].map(({ connack }) => connack.sessionPresent)).toEqual([false, true, false]);
  });

  test("a subscriber that drops mid-exchange gets the PUBLISH again with DUP and its id, or only the PUBREL", async () => {
    const queue = await newQueue({ maxReceives: 1 });
    const before = await queue.subscriber("d", "t", { ...stored, qos: 2 });
    await queue.send("t", "confirmed", "unanswered");
    const [confirmed, unanswered] = await before.take(2);
    before.send({ cmd: "pubrec", messageId: confirmed.messageId });
    await before.next("pubrel");
    await queue.advance(600_000);
    expect(await before.rest()).toEqual([]);
    await queue.drop(before, "d");

    const after = await queue.connect("d", stored);
    expect(await after.rest()).toMatchObject([
      { cmd: "publish", body: "unanswered", dup: true, qos: 2, messageId: unanswered.messageId },
      { cmd: "pubrel", messageId: confirmed.messageId },
    ]);
    after.send({ cmd: "pubcomp", messageId: confirmed.messageId });
    await after.rest();
    expect(await queue.counts("mqtt:d")).toMatchObject({ acked: 1, leased: 1, dead: 0 });
  });

  test("what is sent again keeps its order", async () => {
    const queue = await newQueue({ maxInFlight: 100 });
    const before = await queue.subscriber("d", "t", stored);
    await queue.send("t", ...many(60));
    await before.take(60);

    expect(bodiesOf(await (await queue.connect("d", stored)).rest())).toEqual(many(60));
  });

  test("a second connection takes the id: the first is closed, its will is published once, and the second stays", async () => {
    const queue = await newQueue();
    const first = await queue.connect("d", { version, will });
    first.socket.pause();
    const second = await queue.connect("d", { version, will });
    first.socket.resume();

    const unread = version === 5 ? [{ cmd: "disconnect", reasonCode: 0x8e }] : [];
    expect(await first.closed).toMatchObject({ code: 1008, unread });
    expect(await second.rest()).toEqual([]);
    expect(await queue.consumer("d")).toMatchObject({
      online: true,
      contested: false,
      lastDisconnect: { reason: "Another connection took its client id." },
    });
    expect(bodiesOf(await queue.stored())).toEqual(["gone"]);
  });

  test("a will is published when the link drops, and not after a DISCONNECT", async () => {
    const queue = await newQueue();
    await (await queue.connect("polite", { version, will })).disconnect();
    expect(await queue.stored()).toEqual([]);
    await queue.drop(await queue.connect("d", { version, will: { ...will, retain: true } }), "d");

    const watcher = await queue.subscriber("watcher", "status/+", { version });
    expect(await watcher.rest()).toMatchObject([{ topic: "status/d", body: "gone", retain: true }]);
  });
});

test("two boards that keep taking one id from each other are flagged, until they stop", async () => {
  const queue = await newQueue();
  for (let i = 0; i < 4; i++) await queue.connect("twin");
  expect(await queue.consumer("twin")).toMatchObject({ contested: true });

  await queue.advance(300_000);
  expect(await queue.consumer("twin")).toMatchObject({ contested: false });
});

test("an absent device's backlog drops its oldest, and never blocks the queue", async () => {
  const queue = await newQueue();
  await (await queue.subscriber("d", "t", { stored: true })).disconnect();
  expect(await queue.call("GET", "/subscriptions/mqtt:d")).toMatchObject({ settings: { maxDepth: 10_000 } });
  await queue.call("PATCH", "/subscriptions/mqtt:d", { maxDepth: 2 });
  await queue.send("t", "a", "b", "c");

  expect(bodiesOf(await (await queue.connect("d", { stored: true })).rest())).toEqual(["b", "c"]);
});

test("a session that was deleted does not take a new QoS 2 publish for a repeat", async () => {
  const queue = await newQueue();
  const before = await queue.connect("d", { stored: true });
  before.send(publishing("t", "first", { qos: 2, messageId: 1 }));
  await before.next("pubrec");
  await queue.call("DELETE", "/subscriptions/mqtt:d");
  expect(await before.closed).toMatchObject({ reason: "Its subscription was deleted." });

  const after = await queue.connect("d", { stored: true });
  await after.publish("t", "second", { qos: 2 });
  expect(after.connack.sessionPresent).toBe(false);
  expect(bodiesOf(await queue.stored())).toEqual(["first", "second"]);
});

test("a session expires by the interval of its CONNECT, or of its DISCONNECT", async () => {
  const queue = await newQueue();
  const isPresentAfter = async (ms, properties?) => {
    const options = { version: 5, clean: false, properties: { sessionExpiryInterval: 60 } };
    await (await queue.subscriber("d", "t", options)).disconnect({ reasonCode: 0, properties });
    await queue.advance(ms);
    return (await queue.connect("d", options)).connack.sessionPresent;
  };

  expect(await isPresentAfter(59_999)).toBe(true);
  expect(await isPresentAfter(60_000)).toBe(false);
  expect(await isPresentAfter(60_000, { sessionExpiryInterval: 61 })).toBe(true);
  expect(await isPresentAfter(0, { sessionExpiryInterval: 0 })).toBe(false);
});

describe("a will with a delay of 30 s", () => {
  const delayed = { version: 5, stored: true, will: { ...will, properties: { willDelayInterval: 30 } } };

  test.each([
    ["waits that long", 3600, 30_000],
    ["goes when its session ends, if that is sooner", 10, 10_000],
  ])("%s", async (_, sessionExpiryInterval, dueMs) => {
    const queue = await newQueue();
    await queue.drop(await queue.connect("d", { ...delayed, properties: { sessionExpiryInterval } }), "d");
    await queue.advance(dueMs - 1);
    expect(await queue.stored()).toEqual([]);

    await queue.advance(1);
    expect(bodiesOf(await queue.stored())).toEqual(["gone"]);
  });

  test("is called off by a return", async () => {
    const queue = await newQueue();
    await queue.drop(await queue.connect("d", delayed), "d");
    await queue.connect("d", delayed);
    await queue.advance(60_000);

    expect(await queue.stored()).toEqual([]);
  });
});

test("a DISCONNECT may ask for the will", async () => {
  const queue = await newQueue();
  await (await queue.connect("d", { version: 5, will })).disconnect({ reasonCode: 4 });

  expect(bodiesOf(await queue.stored())).toEqual(["gone"]);
});

test.each(["away", "connected"])(
  "a client whose endless session is deleted while it is %s is forgotten after a week",
  async (state) => {
    const queue = await newQueue();
    await (await queue.subscriber("kept", "t", { stored: true })).disconnect();
    const client = await queue.subscriber("d", "t", { stored: true });
    if (state === "away") await client.disconnect();
    await queue.call("DELETE", "/subscriptions/mqtt:d");
    await client.closed;
    await queue.advance(8 * 86_400_000);

    expect((await queue.call("GET", "/consumers")).consumers).toMatchObject([{ name: "kept" }]);
  },
);
