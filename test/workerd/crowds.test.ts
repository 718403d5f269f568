import { expect, test, vi } from "vitest";
import { openBoard, untilSaved } from "./live-board.ts";
import { liveQueue } from "./live-queue.ts";

const send = { type: "send", caller: { name: "admin" }, messages: [{ body: "x" }] };

/** Sends in waves, each a zero timer after the one before, and gives the number of log rows that they took. */
async function rowsForWaves(waves, size) {
  const queue = await liveQueue();
  return await queue.inside(async (object, { storage }) => {
    const rows = () => storage.sql.exec("SELECT count(*) AS rows FROM log").one().rows;
    const before = rows();
    const replies = [];
    for (let wave = 0; wave < waves; wave++) {
      for (let i = 0; i < size; i++) replies.push(object.run(send));
      await new Promise((resolve) => setTimeout(resolve, 0));
    }
    for (const reply of await Promise.all(replies)) expect(reply).toMatchObject([{ deliveries: 1 }]);
    return rows() - before;
  });
}

test("a few callers are not kept waiting for more", async () => {
  expect(await rowsForWaves(4, 3)).toBe(4);
});

test("a crowd that comes in waves shares a commit", async () => {
  expect(await rowsForWaves(4, 16)).toBe(1);
});

test("a crowd that keeps coming does not put the commit off for ever", async () => {
  expect(await rowsForWaves(27, 16)).toBe(3);
});

test("a busy socket's attachment is saved seldom, but catches up before the object can hibernate", async () => {
  const queue = await liveQueue();
  await queue.inside(async (object, ctx) => {
    const board = await openBoard(object, ctx, "busy");
    await board.connect();
    const saves = vi.spyOn(board.socket, "serializeAttachment");
    for (let i = 0; i < 20; i++) {
      vi.setSystemTime(Date.now() + 1);
      await board.publish("readings");
    }
    const heardAt = Date.now();

    await untilSaved(object);

    expect(board.socket.deserializeAttachment()).toMatchObject({ name: "busy", heardAt });
    expect(saves.mock.calls.length).toBeLessThan(20);
  });
});
