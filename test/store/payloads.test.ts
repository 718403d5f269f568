import fc from "fast-check";
import { expect, test } from "vitest";
import { bodiesOf, givenQueue, many } from "../support/given-queue.ts";

const MIB = 1024 * 1024;

/** Sends them at once, and receives them from the disk. */
function roundTrip(queue, messages) {
  queue.sendAll(messages);
  queue.restart();
  return messages.map(() => queue.receive().message);
}

const largestRow = (disk) =>
  Math.max(...disk.rows("log").map(({ text, payload }) => Buffer.byteLength(text) + (payload?.length ?? 0)));

test("bodies come back exactly", () => {
  const everyByte = Uint8Array.from({ length: 256 }, (_, byte) => byte);
  const bodies = ["\ufeffmarked", everyByte, "😀👩‍👩‍👧 é", "a\r\nb\n", "", new Uint8Array(), "\0", '"\\', "\ufeff"];
  const messages = bodies.map((body) => ({ body }));

  expect(bodiesOf(roundTrip(givenQueue(), messages))).toStrictEqual(bodies);
});

test("any mix of text, binary and headers comes back exactly", () => {
  const text = fc.string({ unit: "binary" });
  const bytes = fc.oneof(text, fc.uint8Array());
  const maybe = (arbitrary) => fc.option(arbitrary, { nil: undefined });
  const header = fc.record({ name: text, value: bytes, type: maybe(text) });
  const message = fc.record({ body: bytes, contentType: maybe(text), headers: maybe(fc.array(header)) });
  fc.assert(
    fc.property(fc.array(message), (messages) => {
      const back = roundTrip(givenQueue(), messages);

      expect(back.map(({ body, contentType, headers }) => ({ body, contentType, headers }))).toEqual(messages);
    }),
  );
});

test.each([
  ["bodies of control characters", { body: "\x01".repeat(MIB) }],
  ["bodies of three-byte characters", { body: "€".repeat(MIB / 3) }],
  ["header values", { body: "", headers: many(128).map((name) => ({ name, value: "\x01".repeat(8188) })) }],
])("a commit of the largest %s spans rows, each under 2 MB", (_, message) => {
  const queue = givenQueue();
  const back = roundTrip(queue, [message, message, message]);

  expect(back).toMatchObject([message, message, message]);
  expect(largestRow(queue.disk)).toBeLessThan(2_000_000);
});

test("a commit whose events alone pass 2 MB spans rows", () => {
  const queue = givenQueue();
  const reason = "\x01".repeat(1024);
  queue.sendAll(many(500));
  queue.run({ type: "nack", receipts: queue.receiveAll().map(({ receipt }) => receipt), reason, deadLetter: true });
  queue.restart();

  expect(queue.events({ types: ["dead-lettered"] }).filter(({ error }) => error === reason)).toHaveLength(500);
  expect(largestRow(queue.disk)).toBeLessThan(2_000_000);
});

test("a commit that fails on a later row stores none of them", () => {
  const queue = givenQueue();
  queue.disk.failWrite(3);
  expect(() => queue.sendAll(Array(3).fill("x".repeat(MIB)))).toThrow("failed this write");
  queue.restart();

  expect(queue.counts().sent).toBe(0);
});
