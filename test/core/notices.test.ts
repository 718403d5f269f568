import { expect, test } from "vitest";
import { givenQueue, refusal, START } from "../support/given-queue.ts";

function givenListener(settings = {}, overrides = {}) {
  const queue = givenQueue(settings);
  queue.subscribe("ops", { filters: ["$dlq/#"], ...overrides });
  return queue;
}

const notices = (queue) => queue.drain({ subscription: "ops" }).map((body) => JSON.parse(body));

test("a dead letter is announced on $dlq/ and its topic, with its reason and attempts", () => {
  const queue = givenListener({ maxReceives: 1 });
  const { id } = queue.send("poison", { topic: "a/b" });
  queue.nack(queue.receive(), { reason: "no good" });

  expect(queue.messages({ subscription: "ops" })).toMatchObject([{ topic: "$dlq/a/b" }]);
  expect(notices(queue)).toEqual([
    { id, topic: "a/b", subscription: "default", reason: "max-receives", error: "no good", attempts: 1, at: START },
  ]);
});

test("a death by expiry is announced too, and a drop is not", () => {
  const queue = givenListener();
  queue.subscribe("dropping", { onExpire: "drop" });
  queue.send("brief", { ttlMs: 1000 });
  queue.advance(5000);

  expect(notices(queue)).toMatchObject([{ subscription: "default", reason: "expired", attempts: 0, at: START + 1000 }]);
});

test("with nobody listening no notice is stored, and # does not listen", () => {
  const queue = givenQueue();
  queue.send("poison");
  queue.rejectAll();

  expect(queue.counts()).toMatchObject({ sent: 1, unrouted: 0, dead: 1, ready: 0 });
});

test("a notice that fails or expires is dropped, never dead-lettered", () => {
  const queue = givenListener({ ttlMs: 1000 });
  queue.sendAll(["a", "b"]);
  queue.rejectAll();
  queue.nack(queue.receive({ subscription: "ops" }), { deadLetter: true });
  queue.advance(1000);

  expect(queue.counts("ops")).toMatchObject({ deliveries: 2, dropped: 2, dead: 0 });
});

test("a full listener misses a notice, and the death stands", () => {
  const queue = givenListener({}, { maxDepth: 1 });
  queue.sendAll(["a", "b"]);
  queue.rejectAll();

  expect(queue.counts()).toMatchObject({ dead: 2, ready: 1 });
});

test("nobody else may send a notice", () => {
  expect(givenListener().send("forged", { topic: "$dlq/a" })).toMatchObject(refusal("invalid_request"));
});
