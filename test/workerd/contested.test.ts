import { expect, test, vi } from "vitest";
import { openBoard } from "./live-board.ts";
import { liveQueue } from "./live-queue.ts";

test.each([
  ["two boards that take it back after 10 s", 10_000, true],
  ["one board that sleeps for a minute on an open socket", 60_000, false],
])("whether an id is contested: %s", async (_, everyMs, contested) => {
  const queue = await liveQueue();
  await queue.inside(async (object, ctx) => {
    for (let connects = 0; connects < 4; connects++) {
      vi.setSystemTime(Date.now() + everyMs);
      await (await openBoard(object, ctx, "d7")).connect();
    }
  });

  expect((await queue.call("GET", "/consumers")).consumers).toMatchObject([{ name: "d7", online: true, contested }]);
});
