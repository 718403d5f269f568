import { describe, expect, test } from "vitest";
import { bodiesOf, givenQueue, START } from "../support/given-queue.ts";

/** A message a second, each acked as it comes. */
function givenAcked() {
  const queue = givenQueue();
  for (const [body, topic, consumer] of [
    ["a", "orders/eu", "v1"],
    ["b", "orders/us", "v2"],
    ["c", "refunds/eu", "v2"],
  ]) {
    queue.send(body, { topic, headers: [{ name: "trace", value: body }] });
    queue.drain({ consumer });
    queue.advance(1000);
  }
  return queue;
}

describe.each([
  [{ fromAt: START + 1000 }, ["b", "c"]],
  [{ fromAt: START + 1, toAt: START + 1000 }, ["b"]],
  [{ consumer: "v2" }, ["b", "c"]],
  [{ filter: "+/eu" }, ["a", "c"]],
  [{ header: { name: "trace", value: "a" } }, ["a"]],
  [{ filter: "orders/#", consumer: "v2" }, ["b"]],
])("the selector %o", (selector, bodies) => {
  test("finds ended messages", () => {
    expect(bodiesOf(givenAcked().messages({ states: ["acked"], ...selector }))).toEqual(bodies);
  });

  test("replays them, after a dry run that counts them and changes nothing", () => {
    const queue = givenAcked();
    const before = queue.events();

    expect(queue.replay({ ...selector, dryRun: true })).toBe(bodies.length);
    expect(queue.events()).toEqual(before);
    expect(queue.replay(selector)).toBe(bodies.length);
    expect(queue.events()).toMatchObject([...before, ...bodies.map(() => ({ type: "replayed" }))]);
    expect(queue.drain()).toEqual(bodies);
  });
});

test("a replay undoes a purge, in order and with fresh attempts, and leaves acked messages alone", () => {
  const queue = givenAcked();
  queue.sendAll(["x", "y"]);
  queue.receive();
  queue.purge({ states: ["ready", "leased"] });

  expect(queue.replay({ states: ["purged"], fromAt: 0 })).toBe(2);
  expect(queue.receiveAll()).toMatchObject(["x", "y"].map((body) => ({ body, receives: 1, replays: 1 })));
});

test("a repeated replay finds nothing until its deliveries end again", () => {
  const queue = givenAcked();
  queue.replay({ fromAt: 0 });

  expect(queue.replay({ fromAt: 0 })).toBe(0);
  expect(queue.counts()).toMatchObject({ ready: 3, acked: 3, replayed: 3, deliveries: 6 });
});
