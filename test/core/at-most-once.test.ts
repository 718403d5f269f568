import { expect, test } from "vitest";
import { givenQueue, refusal } from "../support/given-queue.ts";

test("at most once, a delivery is acked as it is received, and never comes back", () => {
  const queue = givenQueue({ guarantee: "at-most-once" });
  queue.send("job");
  queue.receive();
  queue.restart();

  expect(queue.counts()).toMatchObject({ leased: 0, acked: 1 });
  expect(queue.advance(3_600_000)).toEqual([]);
});

test("its receipt can be acked, and cannot hand it back", () => {
  const queue = givenQueue({ guarantee: "at-most-once" });
  queue.send("job");
  const lease = queue.receive();

  expect(queue.nack(lease)).toMatchObject(refusal("lease_expired"));
  expect(queue.release(lease)).toMatchObject(refusal("lease_expired"));
  expect(queue.ack(lease)).toEqual({ ok: true });
  expect(queue.counts()).toMatchObject({ ready: 0, acked: 1 });
});
