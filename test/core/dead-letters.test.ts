import { expect, test } from "vitest";
import { bodiesOf, givenQueue, START } from "../support/given-queue.ts";

test("a dead letter keeps its reason, last error, attempts, time and topic", () => {
  const queue = givenQueue({ maxReceives: 2 });
  queue.send("poison", { topic: "orders/new" });
  queue.nack(queue.receive(), { reason: "first" });
  queue.advance(1000);
  queue.nack(queue.receive(), { reason: "second" });

  expect(queue.messages({ states: ["dead"] })).toMatchObject([
    { topic: "orders/new", receives: 2, dead: { reason: "max-receives", error: "second", at: START + 1000 } },
  ]);
});

test("a consumer may dead-letter at once, and its long reason is cut between characters", () => {
  const queue = givenQueue();
  queue.send("poison");
  queue.nack(queue.receive(), { deadLetter: true, reason: `a${"😀".repeat(1000)}` });

  expect(queue.messages()).toMatchObject([{ dead: { reason: "rejected", error: `a${"😀".repeat(255)}` } }]);
});

test("a redrive gives fresh attempts and a fresh TTL, keeps the history, and is counted", () => {
  const queue = givenQueue({ maxReceives: 1, ttlMs: 5000 });
  const { id } = queue.send("job");
  queue.nack(queue.receive(), { reason: "down" });
  queue.advance(60_000);

  expect(queue.redrive()).toBe(1);
  expect(queue.messages()).toMatchObject([
    { id, state: "ready", receives: 0, redrives: 1, expiresAt: queue.now + 5000, dead: undefined },
  ]);
  const story = queue.events({ ids: [id] }).map(({ type }) => type);
  expect(story).toEqual(["sent", "received", "nacked", "dead-lettered", "redriven"]);
});

test("a redrive leaves the expired alone, unless it selects them", () => {
  const queue = givenQueue();
  queue.send("rejected");
  queue.rejectAll();
  queue.send("stale", { ttlMs: 1 });
  queue.advance(1);

  queue.redrive();
  expect(queue.drain()).toEqual(["rejected"]);
  queue.redrive({ reason: "expired" });
  expect(queue.drain()).toEqual(["stale"]);
});

test("lowering maxReceives strands nothing", () => {
  const queue = givenQueue({ maxReceives: 10 });
  queue.send("job");
  for (let i = 0; i < 3; i++) queue.nack(queue.receive(), { delayMs: 0 });
  queue.configure({ maxReceives: 2 });
  queue.nack(queue.receive());

  expect(queue.messages()).toMatchObject([{ state: "dead", receives: 4 }]);
});

test("a dead letter is purged deadRetentionMs after its death", () => {
  const queue = givenQueue({ deadRetentionMs: 10_000 });
  for (const body of ["older", "newer"]) {
    queue.send(body);
    queue.rejectAll();
    queue.advance(4000);
  }
  const deadAt = (ms) => queue.advanceTo(ms) && bodiesOf(queue.messages({ states: ["dead"] }));

  expect([9999, 10_000, 13_999, 14_000].map(deadAt)).toEqual([["older", "newer"], ["newer"], ["newer"], []]);
  expect(queue.engine.agenda.timers()).toBeUndefined();
});

test("dead letters are kept until a retention is set, which then applies to them all", () => {
  const queue = givenQueue();
  queue.sendAll(Array(250).fill("job"));
  queue.rejectAll();
  expect(queue.advance(365 * 86_400_000)).toEqual([]);

  queue.configure({ deadRetentionMs: 1000 });
  expect(queue.counts()).toMatchObject({ dead: 0, purged: 250 });
});
