import { expect, test } from "vitest";
import { givenQueue } from "../support/given-queue.ts";

test("a receive takes the highest priority, and then the earliest sent", () => {
  const queue = givenQueue();
  for (const [body, priority] of Object.entries({ a: 0, b: 9, c: 5, d: 9, e: 0 })) queue.send(body, { priority });

  expect(queue.drain()).toEqual(["b", "d", "c", "a", "e"]);
});

test("a retried delivery keeps its place", () => {
  const queue = givenQueue();
  queue.sendAll(["nacked", "released", "timed out", "fresh"]);
  const [nacked, released] = queue.receiveAll({ max: 3 });
  queue.release(released);
  queue.nack(nacked);
  queue.advance(30_000);

  expect(queue.drain()).toEqual(["nacked", "released", "timed out", "fresh"]);
});

test("a delayed or failing delivery holds up no other", () => {
  const queue = givenQueue();
  queue.sendAll([{ body: "delayed", delayMs: 5000, priority: 9 }, "failing", "fine"]);
  queue.nack(queue.receive());

  expect(queue.drain()).toEqual(["fine"]);
});

test("a message's own delay replaces the queue's, and ends exactly on time", () => {
  const queue = givenQueue({ delayMs: 5000 });
  queue.sendAll(["later", { body: "now", delayMs: 0 }]);

  queue.advance(4999);
  expect(queue.drain()).toEqual(["now"]);
  queue.advance(1);
  expect(queue.drain()).toEqual(["later"]);
});

test("a topic's rule gives a priority and a TTL to messages that name none", () => {
  const queue = givenQueue({ rules: [{ filter: "alerts/#", priority: 7, ttlMs: 1000 }] });
  queue.sendAll(["plain", { body: "ruled", topic: "alerts/a" }, { body: "own", topic: "alerts/a", priority: 0 }]);

  expect(queue.messages()).toMatchObject([
    { priority: 0, expiresAt: undefined },
    { priority: 7, expiresAt: queue.now + 1000 },
    { priority: 0, expiresAt: queue.now + 1000 },
  ]);
});

test("a paused queue takes sends and acks, and gives out nothing", () => {
  const queue = givenQueue();
  queue.send("held");
  const held = queue.receive();
  queue.configure({ paused: true });
  queue.send("waiting");

  expect(queue.receive()).toBeUndefined();
  expect(queue.ack(held)).toEqual({ ok: true });
  queue.configure({ paused: false });
  expect(queue.drain()).toEqual(["waiting"]);
});
