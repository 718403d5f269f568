import { expect, test } from "vitest";
import { cases } from "../fixtures/visibility.json";
import { bodiesOf, givenQueue, TINY } from "../support/given-queue.ts";

test.each(cases.map((scenario, i) => [i, scenario]))("visibility case %i", (i, scenario) => {
  const { messages, polls, work, timeout, maxReceives } = scenario;
  const queue = givenQueue({ visibilityTimeoutMs: timeout * 1000, maxReceives }, { tuning: TINY });
  queue.sendAll(messages);
  let working = [];
  const ackUpTo = (second) => {
    for (const lease of working.filter(({ doneAt }) => doneAt <= second).sort((a, b) => a.doneAt - b.doneAt)) {
      queue.advanceTo(lease.doneAt * 1000);
      expect(queue.ack(lease).ok).toBe(lease.isInTime);
    }
    working = working.filter(({ doneAt }) => doneAt > second);
  };

  const got = polls.map(([second, consumer]) => {
    ackUpTo(second);
    queue.advanceTo(second * 1000);
    if (i % 2 === 1) queue.restart();
    const lease = queue.receive({ consumer });
    if (lease) working.push({ ...lease, doneAt: second + work[consumer], isInTime: work[consumer] < timeout });
    return lease?.body ?? null;
  });
  ackUpTo(Infinity);
  queue.advance(timeout * 1000);

  const byLastReceive = (a, b) => got.lastIndexOf(a) - got.lastIndexOf(b);
  const endedAs = (state) => bodiesOf(queue.messages({ states: [state] })).sort(byLastReceive);
  expect(got).toEqual(scenario.got);
  expect(endedAs("acked")).toEqual(scenario.done);
  expect(endedAs("dead")).toEqual(scenario.dead);
});
