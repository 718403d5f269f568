import { expect, test } from "vitest";
import { bodiesOf, givenQueue, many, refusal, START } from "../support/given-queue.ts";

const acks = (queue) => queue.events({ types: ["acked"] }).map(({ messageId, at }) => [messageId, at - START]);

test("a fast consumer finishes what a slow one let time out", () => {
  const queue = givenQueue({ visibilityTimeoutMs: 30_000 });
  const [m1, m2] = queue.sendAll(["m1", "m2"]);

  const slow = queue.receive({ consumer: "slow" });
  queue.advanceTo(1000);
  const first = queue.receive({ consumer: "fast" });
  queue.advanceTo(3000);
  queue.ack(first);
  queue.advanceTo(30_000);
  const second = queue.receive({ consumer: "fast" });
  queue.advanceTo(31_000);
  expect(queue.receive({ consumer: "fast" })).toBeUndefined();
  queue.advanceTo(32_000);
  queue.ack(second);
  queue.advanceTo(60_000);

  expect(queue.ack(slow)).toMatchObject(refusal("lease_expired"));
  expect(bodiesOf([slow, first, second])).toEqual(["m1", "m2", "m1"]);
  expect(acks(queue)).toEqual([
    [m2.id, 3000],
    [m1.id, 32_000],
  ]);
});

test("a poison message is received three times, and is then dead", () => {
  const queue = givenQueue({ visibilityTimeoutMs: 10_000, maxReceives: 3 });
  queue.send("poison");
  for (const receives of [1, 2, 3]) {
    queue.advanceTo((receives - 1) * 10_000);
    expect(queue.receive()).toMatchObject({ body: "poison", receives });
  }

  expect(queue.advanceTo(30_000)).toMatchObject([
    { type: "timed-out" },
    { type: "dead-lettered", reason: "max-receives", at: START + 30_000 },
  ]);
  expect(queue.receive()).toBeUndefined();
});

test("a crashed worker's job goes to the other when its lease ends", () => {
  const queue = givenQueue({ visibilityTimeoutMs: 30_000 });
  const workMs = { J1: 3000, J2: 4000, J3: 4000, J4: 3000, J5: 3000 };
  const [J1, J2, J3, J4, J5] = queue.sendAll(Object.keys(workMs)).map(({ id }) => id);
  let job = queue.receive({ consumer: "1" });
  queue.receive({ consumer: "2" });

  while (queue.now < START + 40_000) {
    queue.advance(job ? workMs[job.body] : 1000);
    if (job) queue.ack(job);
    job = queue.receive({ consumer: "1" });
  }

  expect(Object.fromEntries(acks(queue))).toEqual({ [J1]: 3000, [J3]: 7000, [J4]: 10_000, [J5]: 13_000, [J2]: 34_000 });
});

test.each([
  ["always fails is tried at 0, 1, 3 and 7 s, and is then dead", Infinity, [0, 1000, 3000, 7000], "dead"],
  ["fails for 2 s succeeds on the third try", 2000, [0, 1000, 3000], "acked"],
])("a job that %s", (_, failsForMs, expected, state) => {
  const queue = givenQueue();
  queue.send("job");
  const tries = [];
  for (let ms = 0; ms <= 20_000; ms += 250) {
    queue.advanceTo(ms);
    const job = queue.receive();
    if (!job) continue;
    tries.push(ms);
    if (ms < failsForMs) queue.nack(job);
    else queue.ack(job);
  }

  expect(tries).toEqual(expected);
  expect(queue.messages()).toMatchObject([{ state }]);
});

test("a burst peaks at 5,000, drains in 20 s, and loses nothing", () => {
  const queue = givenQueue();
  const sent = [];
  const done = [];
  const depths = Array.from({ length: 30 }, (_, second) => {
    sent.push(...queue.sendAll(many(second < 10 ? 1000 : 250)).map(({ id }) => id));
    const leases = queue.receiveAll({ max: 500 });
    queue.ackAll(leases);
    done.push(...leases.map(({ id }) => id));
    queue.now += 1000;
    return queue.counts().ready;
  });

  expect(Math.max(...depths)).toBe(5000);
  expect(depths.indexOf(0)).toBe(29);
  expect(done).toEqual(sent);
});

test("at maxDepth 5 the sixth send is refused", () => {
  const queue = givenQueue({ maxDepth: 5 });
  for (const body of many(5)) queue.send(body);

  expect(queue.send("sixth")).toMatchObject(refusal("queue_full"));
  expect(queue.drain()).toEqual(many(5));
});

test("with drop-lowest an urgent message drops the oldest, and is received first", () => {
  const queue = givenQueue({ maxDepth: 3, overflow: "drop-lowest" });
  queue.sendAll(["a", "b", "c"]);
  queue.send("urgent", { priority: 3 });

  expect(queue.drain()).toEqual(["urgent", "b", "c"]);
});

test("a topic reaches the subscriptions whose filters match it", () => {
  const queue = givenQueue();
  const filters = { sensors: "sensors/#", rooms: "sensors/temperature/+", alerts: "alerts/#" };
  for (const [name, filter] of Object.entries(filters)) queue.subscribe(name, { filters: [filter] });
  queue.send("21.5", { topic: "sensors/temperature/room1" });

  expect(Object.keys(filters).map((subscription) => queue.drain({ subscription }))).toEqual([["21.5"], ["21.5"], []]);
});
