import { expect, test } from "vitest";
import { givenQueue } from "../support/given-queue.ts";

/** Nacks the one message `count` times, and gives each wait. */
function waitsOf(queue, count, options = {}) {
  queue.send("job");
  return Array.from({ length: count }, () => {
    queue.nack(queue.receive(), options);
    const waitMs = (queue.messages()[0].readyAt ?? queue.now) - queue.now;
    queue.now += waitMs;
    return waitMs;
  });
}

test("each nack waits longer by the factor, up to maxMs", () => {
  const queue = givenQueue({ maxReceives: null, backoff: { initialMs: 100, factor: 3, maxMs: 2000 } });

  expect(waitsOf(queue, 5)).toEqual([100, 300, 900, 2000, 2000]);
});

test.each([0, 50])("a nack's own delay of %i replaces the backoff", (delayMs) => {
  expect(waitsOf(givenQueue(), 2, { delayMs })).toEqual([delayMs, delayMs]);
});

test.each([0, 1000])("a backoff from %i stays a time when its power overflows", (initialMs) => {
  const queue = givenQueue({ maxReceives: null, backoff: { initialMs, factor: 1e100, maxMs: initialMs } });

  expect(waitsOf(queue, 6).at(-1)).toBe(initialMs);
});

test("jitter shortens a wait, and a restart does not draw it again", () => {
  let chance = 0.5;
  const queue = givenQueue({ backoff: { jitter: 0.5 } }, { random: () => chance });
  queue.send("job");
  queue.nack(queue.receive());
  chance = 0;
  queue.restart();

  expect(queue.messages()).toMatchObject([{ readyAt: queue.now + 750 }]);
});

test.each([
  [false, "ready"],
  [true, "delayed"],
])("with onTimeout %s, a timeout leaves the delivery %s", (onTimeout, state) => {
  const queue = givenQueue({ backoff: { onTimeout } });
  queue.send("job");
  queue.receive();
  queue.advance(30_000);

  expect(queue.messages()).toMatchObject([{ state }]);
});

test("a release spends no attempt, and may name a delay", () => {
  const queue = givenQueue({ maxReceives: 1 });
  queue.send("job");
  queue.release(queue.receive());
  queue.release(queue.receive(), 500);

  expect(queue.receive()).toBeUndefined();
  queue.advance(500);
  expect(queue.receive().receives).toBe(1);
});
