import { expect, onTestFinished, test } from "vitest";
import { Foldq } from "../../client/sdk/index.ts";
import { spawnServer } from "../support/server.ts";
import { all, gate, range, startWorker, untilEvent } from "./given.ts";

const JOBS = 600;

test("a worker, a producer and a tail ride out SIGKILLs of the server, with every job done", async () => {
  const server = await spawnServer();
  onTestFinished(server.stop);
  const jobs = new Foldq({ url: server.url, token: server.token }).queue("jobs");
  await jobs.create({ visibilityTimeoutMs: 2000, maxReceives: null });
  const done = [];
  const marks = new Map([100, 350].map((count) => [count, gate()]));
  const worker = startWorker(jobs, ({ payload }) => marks.get(done.push(payload))?.open(), { concurrency: 8 });
  const everyAck = untilEvent(jobs, "acked", JOBS);

  const producers = range(10).map(async (group) => {
    for (const n of range(JOBS / 10)) await jobs.send(n * 10 + group, { groupKey: `g${group}` });
  });
  for (const mark of marks.values()) {
    await mark;
    await server.restart();
  }
  await Promise.all([...producers, everyAck]);
  await worker.stop();

  const firstRuns = [...new Set(done)];
  for (const group of range(10)) {
    expect(firstRuns.filter((n) => n % 10 === group)).toEqual(range(JOBS / 10).map((n) => n * 10 + group));
  }
  expect((await jobs.describe()).counts).toMatchObject({ sent: JOBS, acked: JOBS });
  expect(await all(jobs.messages())).toEqual([]);
});

test("a worker that starts while the server is down says so, and begins when it is up", async () => {
  const server = await spawnServer();
  onTestFinished(server.stop);
  const jobs = new Foldq({ url: server.url, token: server.token }).queue("jobs");
  await jobs.create();
  await jobs.send("waiting");
  await server.kill();
  const [told, worked] = [gate(), gate()];

  const worker = startWorker(jobs, ({ payload }) => worked.open(payload), { onError: told.open });
  expect(await told).toMatchObject({ code: "unreachable" });
  await server.restart();

  expect(await worked).toBe("waiting");
  expect(await worker.stop()).toMatchObject({ acked: 1 });
});
