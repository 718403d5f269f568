import { expect, test } from "vitest";
import { Cache } from "../../worker/durable/store/cache.ts";
import { CachePool } from "../../worker/durable/store/cache-pool.ts";
import { givenQueue, many } from "../support/given-queue.ts";

test("caches that together pass their pool's bound are emptied, the idlest first", () => {
  const pool = new CachePool(250_000);
  const evicted = [];
  const [a, b, c] = many(3).map(() => new Cache(100_000, (value) => evicted.push(value), pool));
  a.set(1, "a1", 50_000);
  b.set(1, "b1", 100_000);
  a.set(2, "a2", 50_000);
  expect(evicted).toEqual([]);

  c.set(1, "c1", 100_000);

  expect(evicted).toEqual(["b1"]);
  expect([a.get(1), b.get(1), c.get(1)]).toEqual(["a1", undefined, "c1"]);
});

test("an entry heavier than the whole pool stays until another is added", () => {
  const pool = new CachePool(1000);
  const [a, b] = many(2).map(() => new Cache(1000, undefined, pool));
  a.set(1, "large", 5000);
  expect(a.get(1)).toBe("large");

  b.set(1, "small", 10);
  expect(a.get(1)).toBeUndefined();
});

test("busy neighbours take a queue's cached bodies, and it reads them again", () => {
  const body = "x".repeat(1_000_000);
  const readsToReceive = (neighbours) => {
    const queue = givenQueue();
    queue.send(body);
    const others = many(neighbours).map(() => givenQueue());
    for (const other of others) other.send(body);
    const { rowsRead } = queue.disk;
    expect(queue.receive().message.body).toBe(body);
    return queue.disk.rowsRead - rowsRead;
  };

  expect(readsToReceive(2)).toBe(0);
  expect(readsToReceive(20)).toBe(1);
});
