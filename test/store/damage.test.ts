import { expect, test } from "vitest";
import { FORMAT, readCheckpoint, writeCheckpoint } from "../../worker/durable/store/checkpoints.ts";
import { NEWEST } from "../../worker/durable/store/disk.ts";
import { givenQueue, many, TINY } from "../support/given-queue.ts";

/** A sleeping queue with a checkpoint, pages, and three log rows after them. */
function givenStored() {
  const queue = givenQueue({}, { tuning: TINY });
  queue.sendAll(many(50));
  queue.engine.store.commit({ checkpoint: true });
  for (const body of ["a", "b", "c"]) queue.send(body);
  queue.restart();
  return { queue, disk: queue.disk, tail: queue.disk.rows("log").slice(-3) };
}

test.each(["log", "checkpoints"])("a damaged row of %s is refused, and nothing is written", (table) => {
  const { queue, disk } = givenStored();
  const { id } = disk.rows(table).at(-1);
  const { rowsWritten } = disk;
  disk.damage(table, id);

  expect(() => queue.send("more")).toThrow(`Row ${id} of ${table} fails its checksum.`);
  expect(disk.rowsWritten).toBe(rowsWritten);
});

test("a damaged page is refused", () => {
  const { queue, disk } = givenStored();
  for (const { id } of disk.rows("pages")) disk.damage("pages", id);

  expect(() => queue.receive()).toThrow(/of pages fails its checksum/);
});

test("a damaged body is never delivered, and the rest are", () => {
  const { queue, disk, tail } = givenStored();
  disk.damage("log", tail[0].id, "payload");

  expect(queue.receiveAll({ max: 50 })).toHaveLength(50);
  expect(queue.receiveAll({ max: 50 })).toHaveLength(tail.length - 1);
  expect(queue.counts()).toMatchObject({ ready: 0, dead: 1 });
});

test("a missing log row is refused, not skipped", () => {
  const { queue, disk, tail } = givenStored();
  disk.delete("log", tail[1].id);

  expect(() => queue.counts()).toThrow(`The log row with event ${tail[1].id} is missing.`);
});

test("a sound row in the wrong place is refused", () => {
  const { queue, disk, tail } = givenStored();
  disk.insert("log", { ...tail[2], id: tail[2].id + 1 }, tail[2].payload);

  expect(() => queue.counts()).toThrow(/fails its checksum/);
});

test("a newer format is refused, with the cure", () => {
  const { queue, disk } = givenStored();
  const checkpoint = readCheckpoint(disk, NEWEST);
  disk.delete("checkpoints", checkpoint.head.seq);
  writeCheckpoint(disk, { ...checkpoint, format: FORMAT + 1 });

  expect(() => queue.counts()).toThrow(/Upgrade Foldq/);
});

test("the first commit on an older format states the present one, so that an older version refuses it", () => {
  const { queue, disk } = givenStored();
  const checkpoint = readCheckpoint(disk, NEWEST);
  disk.delete("checkpoints", checkpoint.head.seq);
  writeCheckpoint(disk, { ...checkpoint, format: FORMAT - 1 });
  queue.counts();
  expect(readCheckpoint(disk, NEWEST).format).toBe(FORMAT - 1);

  queue.send("more");

  expect(readCheckpoint(disk, NEWEST).format).toBe(FORMAT);
});
