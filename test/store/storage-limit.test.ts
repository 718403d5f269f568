import { expect, test } from "vitest";
import { offerFor } from "../../worker/durable/core/rules/forwarding.ts";
import { givenQueue, refusal } from "../support/given-queue.ts";

const LIMIT_BYTES = 1_000_000;
const BODY = "x".repeat(20_000);

const givenSmallDisk = () => givenQueue({}, { name: "small", storageLimitBytes: LIMIT_BYTES });

/** Sends until one is refused, and gives how many were not. */
function fill(queue) {
  let sent = 0;
  while (sent < 1000 && !queue.send(BODY).error) sent += 1;
  return sent;
}

test("history goes first, so a queue that is drained never refuses a send", () => {
  const queue = givenSmallDisk();
  for (let i = 0; i < 200; i++) {
    expect(queue.send(BODY)).toMatchObject({ deliveries: 1 });
    queue.drain();
    expect(queue.disk.sizeBytes()).toBeLessThan(LIMIT_BYTES);
  }

  expect(queue.messages({ states: ["acked"] }).length).toBeLessThan(50);
});

test("then sends are refused, with room left, and repeating them writes nothing", () => {
  const queue = givenSmallDisk();
  expect(fill(queue)).toBeGreaterThan(35);
  const { rowsWritten } = queue.disk;

  expect(queue.send("small").error).toEqual({ code: "queue_full", message: expect.stringContaining("storage limit") });
  queue.restart();
  expect(queue.send("small")).toMatchObject(refusal("queue_full"));
  expect(queue.disk.rowsWritten).toBe(rowsWritten);
  expect(queue.disk.sizeBytes()).toBeLessThan(0.9 * LIMIT_BYTES);
});

test.each([
  ["acked", (queue) => queue.drain().length],
  ["purged", (queue) => queue.purge({ states: ["ready"] })],
])("a full queue loses nothing, and takes sends again once its messages are %s", (_, empty) => {
  const queue = givenSmallDisk();
  for (let round = 0; round < 3; round++) {
    const sent = fill(queue);
    queue.restart();

    expect(sent).toBeGreaterThan(35);
    expect(empty(queue)).toBe(sent);
  }
});

test("a full queue refuses a forwarded dead letter, and says why", () => {
  const target = givenSmallDisk();
  const source = givenQueue({ deadLetterQueue: "small" });
  fill(target);
  source.send("poison");
  source.rejectAll();

  const answers = target.run(offerFor(source.engine.state, "small"));
  expect(answers).toMatchObject([{ refusal: expect.stringContaining("storage limit") }]);
});
