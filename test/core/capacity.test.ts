import { expect, test } from "vitest";
import { bodiesOf, givenQueue, many, refusal } from "../support/given-queue.ts";

const dropped = (queue) => bodiesOf(queue.messages({ states: ["dropped"] }));

test("depth counts the delayed, ready and leased, and not the dead", () => {
  const queue = givenQueue({ maxDepth: 3 });
  queue.sendAll(["leased", "ready", { body: "delayed", delayMs: 1000 }]);
  const lease = queue.receive();
  expect(queue.send("fourth")).toMatchObject(refusal("queue_full"));

  queue.nack(lease, { deadLetter: true });
  expect(queue.send("fourth").deliveries).toBe(1);
});

test("one full subscription refuses the whole send, and is named", () => {
  const queue = givenQueue();
  queue.subscribe("narrow", { maxDepth: 2 });

  expect(queue.sendAll(many(3)).error).toEqual({ code: "queue_full", message: expect.stringContaining("narrow") });
  expect(queue.counts()).toMatchObject({ sent: 0, deliveries: 0 });
});

test("drop-lowest drops the oldest of the lowest priority, as an event", () => {
  const queue = givenQueue({ maxDepth: 3, overflow: "drop-lowest" });
  const [, low] = queue.sendAll([2, 1, 1].map((priority) => ({ body: "job", priority })));
  queue.send("urgent", { priority: 2 });

  expect(queue.events({ types: ["dropped"] })).toMatchObject([{ messageId: low.id, reason: "drop-lowest" }]);
});

test("drop-lowest refuses a send unless each of its messages outranks one that waits", () => {
  const queue = givenQueue({ maxDepth: 2, overflow: "drop-lowest" });
  queue.sendAll(["leased", "waiting"]);
  queue.receive();
  const send = (...priorities) => queue.sendAll(priorities.map((priority) => ({ body: `p${priority}`, priority })));

  expect(send(0)).toMatchObject(refusal("queue_full"));
  expect(send(5, 5)).toMatchObject(refusal("queue_full"));
  expect(dropped(queue)).toEqual([]);
  send(5, 6);
  expect(dropped(queue)).toEqual(["waiting", "p5"]);
});

test("drop-oldest drops the oldest that waits, whatever its priority or delay", () => {
  const queue = givenQueue({ maxDepth: 3, overflow: "drop-oldest" });
  queue.sendAll(["leased", { body: "oldest", priority: 9, delayMs: 1000 }, "newer"]);
  queue.receive();
  queue.send("newest");

  expect(dropped(queue)).toEqual(["oldest"]);
});

test("drop-oldest drops the new message sooner than a lease", () => {
  const queue = givenQueue({ maxDepth: 1, overflow: "drop-oldest" });
  queue.send("leased");
  const lease = queue.receive();
  queue.send("new");

  expect(dropped(queue)).toEqual(["new"]);
  expect(queue.ack(lease)).toEqual({ ok: true });
});

test("a drop in one subscription leaves the others whole", () => {
  const queue = givenQueue();
  queue.subscribe("latest", { maxDepth: 2, overflow: "drop-oldest" });
  queue.sendAll(many(5));

  expect(queue.drain({ subscription: "latest" })).toEqual(["m3", "m4"]);
  expect(queue.drain()).toEqual(many(5));
});

test("one oversize message refuses the whole send, counting bytes and headers", () => {
  const queue = givenQueue({ maxMessageBytes: 8 });
  const reply = queue.sendAll(["ok", { body: "😀", headers: [{ name: "ab", value: "cde" }] }]);

  expect(reply.error).toEqual({ code: "too_large", message: expect.stringContaining("messages[1] is 9 bytes") });
  expect(queue.counts().sent).toBe(0);
  expect(queue.send("😀😀").deliveries).toBe(1);
});

test("a send that would make over 20,000 deliveries is refused", () => {
  const queue = givenQueue();
  for (const name of many(20)) queue.subscribe(name);

  expect(queue.sendAll(many(1000))).toMatchObject(refusal("too_large"));
  expect(queue.counts().sent).toBe(0);
});

test("a receive is bounded in bytes, and leases only what it gives", () => {
  const queue = givenQueue();
  queue.sendAll(Array(6).fill("x".repeat(1_000_000)));

  expect(queue.receiveAll()).toHaveLength(4);
  expect(queue.counts()).toMatchObject({ leased: 4, ready: 2 });
});
