import { expect, test } from "vitest";
import { givenQueue, START, TINY } from "../support/given-queue.ts";

test("a past state reads one interval of the log, however long that is and wherever the time falls", () => {
  const queue = givenQueue({}, { tuning: TINY });
  const sends = 1000;
  for (let i = 0; i < sends; i++) {
    queue.send("m");
    queue.now += 1;
  }
  const logRows = new Set();
  const floor = queue.disk.floor.bind(queue.disk);
  queue.disk.floor = (table, id) => {
    const row = floor(table, id);
    if (table === "log") logRows.add(row.id);
    return row;
  };

  for (const ms of [0, 1, 333, 700, 998]) {
    logRows.clear();
    expect(queue.read({ type: "queue", at: START + ms }).counts.ready).toBe(ms + 1);
    // The log is read ahead, 32 rows at a time.
    expect(logRows.size).toBeLessThanOrEqual(TINY.tailRows + 32);
  }
});

test("the counts in an answer do not move with later commands", () => {
  const queue = givenQueue();
  queue.send("first");
  const overview = queue.read({ type: "overview", subscription: "default" });
  const { counts, subscriptions } = queue.read({ type: "queue" });

  queue.send("second");

  expect([overview.counts, counts, subscriptions[0].counts]).toMatchObject([{ ready: 1 }, { ready: 1 }, { ready: 1 }]);
});
