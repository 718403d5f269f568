import { expect, test } from "vitest";
import { givenQueue, many } from "../support/given-queue.ts";

function givenBreaker() {
  const queue = givenQueue({ breaker: { failures: 2, cooldownMs: 5000 }, maxReceives: null });
  queue.sendAll(many(20));
  return queue;
}

function givenOpenBreaker() {
  const queue = givenBreaker();
  queue.nack(queue.receive());
  queue.nack(queue.receive());
  return queue;
}

test("after enough failures in a row a consumer gets nothing, and others go on", () => {
  const queue = givenOpenBreaker();
  queue.restart();
  queue.advance(4999);

  expect(queue.receive()).toBeUndefined();
  expect(queue.receiveAll({ consumer: "other" })).toHaveLength(20);
});

test("a success between failures starts the count again", () => {
  const queue = givenBreaker();
  queue.nack(queue.receive());
  queue.ack(queue.receive());
  queue.nack(queue.receive());

  expect(queue.receiveAll()).toHaveLength(17);
});

test("timeouts are failures", () => {
  const queue = givenBreaker();
  queue.receiveAll({ max: 2 });
  queue.advance(30_000);

  expect(queue.receive()).toBeUndefined();
});

test("after the cooldown comes one trial, whose success closes the breaker", () => {
  const queue = givenOpenBreaker();
  queue.advance(5000);
  const trials = queue.receiveAll();
  expect(trials).toHaveLength(1);
  queue.extend(trials[0]);
  expect(queue.receive()).toBeUndefined();

  queue.ackAll(trials);
  expect(queue.receiveAll()).toHaveLength(19);
});

test("a failed trial starts another cooldown", () => {
  const queue = givenOpenBreaker();
  queue.advance(5000);
  queue.nack(queue.receive());

  queue.advance(4999);
  expect(queue.receiveAll()).toHaveLength(0);
  queue.advance(1);
  expect(queue.receiveAll()).toHaveLength(1);
});

test("a released trial makes way for another", () => {
  const queue = givenOpenBreaker();
  queue.advance(5000);
  queue.release(queue.receive());

  expect(queue.receiveAll()).toHaveLength(1);
});

test("the ack of a lease from before it opened does not cut the cooldown short", () => {
  const queue = givenBreaker();
  const [a, b, c] = queue.receiveAll({ max: 3 });
  queue.nack(a);
  queue.nack(b);
  queue.ack(c);

  expect(queue.receive()).toBeUndefined();
});

test("a trial that is received at most once is a success", () => {
  const queue = givenOpenBreaker();
  queue.configure({ guarantee: "at-most-once" });
  queue.advance(5000);

  expect([queue.receiveAll().length, queue.receiveAll().length]).toEqual([1, 19]);
});

test("switching the breaker off lets the consumer back in", () => {
  const queue = givenOpenBreaker();
  queue.configure({ breaker: null });

  expect(queue.receiveAll()).toHaveLength(18);
});
