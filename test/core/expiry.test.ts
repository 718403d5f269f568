import { expect, test } from "vitest";
import { givenQueue } from "../support/given-queue.ts";

test("the TTL counts from the end of the delay, and ends in a dead letter", () => {
  const queue = givenQueue({ ttlMs: 99_000 });
  queue.send("job", { delayMs: 5000, ttlMs: 1000 });

  expect(queue.advance(5999)).toMatchObject([{ type: "readied" }]);
  expect(queue.advance(1)).toMatchObject([{ type: "expired" }, { type: "dead-lettered", reason: "expired" }]);
});

test("with onExpire drop, an expired delivery ends", () => {
  const queue = givenQueue({ ttlMs: 1000, onExpire: "drop" });
  queue.send("job");

  expect(queue.advance(1000)).toMatchObject([{ type: "expired" }]);
  expect(queue.counts()).toMatchObject({ expired: 1, dead: 0, ready: 0 });
});

test("a running lease may finish after the TTL", () => {
  const queue = givenQueue({ ttlMs: 1000 });
  queue.send("job");
  const lease = queue.receive();

  expect(queue.advance(29_999)).toEqual([]);
  expect(queue.ack(lease)).toEqual({ ok: true });
});

test.each([
  ["nacked", (queue, lease) => queue.nack(lease)],
  ["released", (queue, lease) => queue.release(lease)],
  ["timed out", (queue) => queue.advance(30_000)],
])("a lease %s after the TTL is not received again", (_, end) => {
  const queue = givenQueue({ ttlMs: 1000 });
  queue.send("job");
  const lease = queue.receive();
  queue.advance(2000);
  end(queue, lease);

  expect(queue.receive()).toBeUndefined();
  expect(queue.messages()).toMatchObject([{ dead: { reason: "expired" } }]);
});

test("a delivery expires while it backs off, or while its queue is paused", () => {
  const queue = givenQueue({ ttlMs: 1000 });
  queue.sendAll(["backing off", "paused"]);
  queue.nack(queue.receive(), { delayMs: 60_000 });
  queue.configure({ paused: true });
  queue.advance(1000);

  expect(queue.counts().dead).toBe(2);
});
