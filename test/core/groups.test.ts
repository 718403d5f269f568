import { expect, test } from "vitest";
import { bodiesOf, givenQueue, many } from "../support/given-queue.ts";

const inGroup = (groupKey, ...bodies) => bodies.map((body) => ({ body, groupKey }));

test("a group goes out one at a time, in send order", () => {
  const queue = givenQueue();
  queue.sendAll([...inGroup("a", "a1", "a2"), ...inGroup("b", "b1", "b2"), "loose"]);
  const heads = queue.receiveAll();
  expect(bodiesOf(heads)).toEqual(["a1", "b1", "loose"]);

  queue.ack(heads[1]);
  expect(bodiesOf(queue.receiveAll())).toEqual(["b2"]);
});

test("only a group's head competes, at its own priority", () => {
  const queue = givenQueue();
  queue.send("head", { groupKey: "a" });
  queue.send("urgent", { groupKey: "a", priority: 9 });
  queue.sendAll([{ body: "middling", priority: 5 }, "plain"]);

  expect(queue.drain({ max: 1 })).toEqual(["middling", "head", "urgent", "plain"]);
});

test("a head blocks its group while it is delayed or backing off", () => {
  const queue = givenQueue();
  queue.sendAll([{ body: "a1", groupKey: "a", delayMs: 500 }, ...inGroup("a", "a2")]);
  expect(queue.receive()).toBeUndefined();

  queue.advance(500);
  queue.nack(queue.receive());
  expect(queue.receive()).toBeUndefined();
  queue.advance(1000);
  expect(queue.drain()).toEqual(["a1", "a2"]);
});

test("a dead head frees its group, and joins the tail when it is redriven", () => {
  const queue = givenQueue();
  queue.sendAll(inGroup("a", "a1", "a2", "a3"));
  queue.rejectAll();
  queue.redrive();
  queue.send("a4", { groupKey: "a" });

  expect(queue.drain()).toEqual(["a2", "a3", "a1", "a4"]);
});

test.each([
  ["expires", { onExpire: "drop" }, (queue) => queue.advance(1000)],
  ["expires into a dead letter", {}, (queue) => queue.advance(1000)],
  ["is purged", {}, (queue, id) => queue.purge({ states: ["ready"], ids: [id] })],
  ["is dropped", { maxDepth: 3, overflow: "drop-oldest" }, (queue) => queue.send("a4", { groupKey: "a" })],
  ["is received at most once", { guarantee: "at-most-once" }, (queue) => queue.receive()],
])("a head that %s frees the next in line alone", (_, settings, end) => {
  const queue = givenQueue(settings);
  const [head] = queue.sendAll([{ body: "a1", groupKey: "a", ttlMs: 1000 }, ...inGroup("a", "a2", "a3")]);
  end(queue, head.id);

  expect(bodiesOf(queue.receiveAll())).toEqual(["a2"]);
});

test("the end of a delivery behind the head frees nothing", () => {
  const queue = givenQueue();
  queue.sendAll([...inGroup("a", "a1"), { body: "a2", groupKey: "a", ttlMs: 1000 }, ...inGroup("a", "a3")]);
  queue.receive();
  queue.advance(1000);

  expect(queue.receive()).toBeUndefined();
});

test("groups whose keys start alike are apart, and so are a group's subscriptions", () => {
  const queue = givenQueue();
  queue.subscribe("audit");
  const keys = ["a", "a:", "a:1", "1:a", "\uffff"];
  queue.sendAll(keys.flatMap((key) => inGroup(key, key, "second")));

  expect(bodiesOf(queue.receiveAll())).toEqual(keys);
  expect(queue.drain({ subscription: "audit" })).toHaveLength(10);
  expect(queue.receive()).toBeUndefined();
});

test("a receive does not read through a blocked group's backlog", () => {
  const queue = givenQueue();
  for (let i = 0; i < 10; i++) queue.sendAll(inGroup("stuck", ...many(1000)));
  queue.receive();
  queue.send("free", { groupKey: "other" });
  queue.engine.store.commit({ checkpoint: true });
  queue.restart();
  const floor = queue.disk.floor.bind(queue.disk);
  let rowsRead = 0;
  queue.disk.floor = (table, id) => ++rowsRead && floor(table, id);

  expect(queue.receive().body).toBe("free");
  expect(rowsRead).toBeLessThan(10);
});
