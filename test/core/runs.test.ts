import { expect, test } from "vitest";
import { bodiesOf, givenQueue, refusal, START } from "../support/given-queue.ts";

/** A body's first letter is its group. */
function givenGroups(bodies, settings = {}) {
  const queue = givenQueue(settings);
  queue.sendAll(bodies.map((body) => ({ body, groupKey: body[0] })));
  return { queue, runs: (options = {}) => queue.receiveAll({ runs: true, ...options }) };
}

test("a receive of runs takes each group's deliveries together, and the rest wait until all have ended", () => {
  const { queue, runs } = givenGroups(["a1", "b1", "a2", "a3", "b2"]);
  const [a1, a2] = runs({ max: 2 });
  expect(bodiesOf([a1, a2])).toEqual(["a1", "a2"]);
  queue.ack(a1);
  expect(bodiesOf(runs())).toEqual(["b1", "b2"]);
  queue.ack(a2);
  expect(bodiesOf(runs())).toEqual(["a3"]);
});

test("a run acked from its tail frees its group only with its head", () => {
  const { queue, runs } = givenGroups(["a1", "a2", "a3"]);
  const [a1, a2] = runs({ max: 2 });
  queue.ack(a2);
  expect(runs()).toEqual([]);
  queue.ack(a1);
  expect(queue.drain()).toEqual(["a3"]);
});

test.each([
  [0, []],
  [1, ["a1"]],
  [2, ["a1", "a2"]],
])("a run that times out comes back as far as lease %i, which was extended", (extended, back) => {
  const { queue, runs } = givenGroups(["a1", "a2", "a3"]);
  queue.extend(runs()[extended], 60_000);
  queue.advance(30_000);
  queue.restart();
  expect(bodiesOf(runs())).toEqual(back);
});

test("a group that timed out goes behind those that have waited, but priority comes first", () => {
  const { queue, runs } = givenGroups(["a1", "a2", "b1"]);
  runs({ max: 2 });
  queue.advance(30_000);
  queue.send("urgent", { priority: 1 });
  expect(bodiesOf(runs())).toEqual(["urgent", "b1", "a1", "a2"]);
});

test("at most once, a run is acked as it is received", () => {
  const { queue, runs } = givenGroups(["a1", "a2", "a3"], { guarantee: "at-most-once" });
  expect(bodiesOf(runs({ max: 2 }))).toEqual(["a1", "a2"]);
  expect(queue.drain()).toEqual(["a3"]);
});

test("a repeated attempt gets the same leases, renewed, and spends no receive", () => {
  const { queue, runs } = givenGroups(["a1", "b1", "a2", "c1"]);
  const first = runs({ max: 3, attemptId: "try" });
  queue.advance(20_000);
  queue.restart();

  const renewed = first.map(({ body, receipt }) => ({ body, receipt, receives: 1, leaseExpiresAt: START + 50_000 }));
  expect(runs({ max: 3, attemptId: "try" })).toMatchObject(renewed);
  expect(bodiesOf(runs({ attemptId: "try", consumer: "other" }))).toEqual(["c1"]);
});

test("an attempt is forgotten with its leases", () => {
  const { queue, runs } = givenGroups(["a1", "b1"]);
  queue.ackAll(runs({ max: 1, attemptId: "try" }));
  expect(queue.engine.state.holds.range("", "~", 10)).toEqual([]);
  expect(bodiesOf(runs({ attemptId: "try" }))).toEqual(["b1"]);
});

test("a delivery remembers when it was first received", () => {
  const { queue } = givenGroups(["a1"]);
  queue.advance(5);
  queue.receive();
  for (const receives of [2, 3]) {
    queue.advance(30_000);
    expect(queue.receive()).toMatchObject({ receives, firstReceivedAt: START + 5 });
  }
});

test("ignoreLate forgives a late extension, which touches no newer lease, until the delivery ends", () => {
  const { queue } = givenGroups(["a1"]);
  const { receipt } = queue.receive();
  const extend = () => queue.run({ type: "extend", receipts: [receipt], visibilityTimeoutMs: 0, ignoreLate: true })[0];
  queue.advance(30_000);
  const newer = queue.receive();

  expect(extend()).toEqual({ ok: true });
  expect(queue.ack(newer)).toEqual({ ok: true });
  expect(extend()).toMatchObject(refusal("lease_expired"));
});
