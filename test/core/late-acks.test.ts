import { expect, test } from "vitest";
import { givenQueue, refusal } from "../support/given-queue.ts";

function givenStaleLease(settings = {}) {
  const queue = givenQueue(settings);
  queue.send("job");
  const stale = queue.receive({ consumer: "slow" });
  queue.advance(30_000);
  return { queue, stale };
}

test("a late ack is refused, and shows in the message's history", () => {
  const { queue, stale } = givenStaleLease();

  expect(queue.ack(stale)).toMatchObject(refusal("lease_expired"));
  expect(queue.events({ ids: [stale.id] }).at(-1)).toMatchObject({ type: "ack-refused", consumer: "slow" });
  expect(queue.drain()).toEqual(["job"]);
});

test.each([
  ["ready", () => {}],
  ["leased", (queue) => queue.receive()],
  ["delayed", (queue) => queue.nack(queue.receive())],
  ["dead", (queue) => queue.rejectAll()],
])("with lateAck accept, a late ack completes a delivery that is %s", (state, meanwhile) => {
  const { queue, stale } = givenStaleLease({ lateAck: "accept" });
  meanwhile(queue);
  expect(queue.counts()[state]).toBe(1);

  expect([queue.ack(stale), queue.ack(stale)]).toEqual([{ ok: true }, { ok: true }]);
  expect(queue.counts()).toMatchObject({ [state]: 0, acked: 1 });
  expect(queue.advance(60_000)).toEqual([]);
});

test("an accepted late ack revives nothing that was purged, and completes no replay", () => {
  const { queue, stale } = givenStaleLease({ lateAck: "accept" });
  queue.purge({ states: ["ready"] });
  expect(queue.ack(stale)).toMatchObject(refusal("lease_expired"));

  queue.replay({ states: ["purged"], ids: [stale.id] });
  expect(queue.ack(stale)).toMatchObject(refusal("lease_expired"));
  expect(queue.drain()).toEqual(["job"]);
});

test.each(["reject", "accept"])("with lateAck %s, a stale receipt never touches a newer lease", (lateAck) => {
  const { queue, stale } = givenStaleLease({ lateAck });
  const { leaseExpiresAt } = queue.receive({ consumer: "fast" });

  for (const result of [queue.nack(stale), queue.extend(stale, 1), queue.release(stale)]) {
    expect(result).toMatchObject(refusal("lease_expired"));
  }
  expect(queue.messages()).toMatchObject([{ state: "leased", consumer: "fast", leaseExpiresAt }]);
});

test("repeating an ack succeeds and changes nothing, also after a restart and a replay", () => {
  const queue = givenQueue();
  queue.send("job");
  const lease = queue.receive();
  expect(queue.ackAll([lease, lease])).toEqual([{ ok: true }, { ok: true }]);
  queue.restart();
  queue.replay({ ids: [lease.id] });

  expect(queue.ack(lease)).toEqual({ ok: true });
  expect(queue.counts()).toMatchObject({ acked: 1, ready: 1 });
});

test("a forged receipt is refused, and writes nothing", () => {
  const queue = givenQueue({ lateAck: "accept" });
  const other = givenQueue();
  queue.sendAll(["a", "b"]);
  other.send("a");
  const [a, b] = queue.receiveAll();
  const crossed = a.receipt.slice(0, -16) + b.receipt.slice(-16);
  const before = queue.events();

  for (const receipt of ["", a.id, crossed, `${a.receipt}x`, `r${"é".repeat(29)}`, other.receive().receipt]) {
    expect(queue.ack({ receipt })).toMatchObject(refusal("invalid_receipt"));
  }
  expect(queue.events()).toEqual(before);
});
