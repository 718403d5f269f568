import { expect, test } from "vitest";
import { ADMIN, givenQueue } from "../support/given-queue.ts";

/** Sends one message and pushes it to a consumer with these terms. */
function pushOne(queue, { qos = undefined, lapsed = undefined } = {}) {
  queue.send("m");
  const taken = [];
  const taker = {
    caller: ADMIN,
    consumer: "d",
    holder: "d",
    maxBytes: Infinity,
    lapsed,
    terms: () => ({ kind: "now", bytes: 1, qos }),
    take: (_, __, hold) => taken.push(hold),
  };
  queue.run({ type: "push", subscription: queue.engine.state.names.get("default"), takers: [taker] });
  return taken[0];
}

test("a packet id that may yet be answered late is not used again", () => {
  const { id } = pushOne(givenQueue(), { qos: 1 }).packet;

  expect(pushOne(givenQueue(), { qos: 1, lapsed: new Map([[id, "receipt"]]) }).packet.id).toBe(id + 1);
});

test.each([
  ["at most once", { guarantee: "at-most-once" }, undefined],
  ["at QoS 0", {}, 0],
])("a push %s logs a lease of no length", (_, settings, qos) => {
  const queue = givenQueue(settings);
  pushOne(queue, { qos });

  expect(queue.events({ types: ["received"] })).toMatchObject([{ at: queue.now, leaseExpiresAt: queue.now }]);
});
