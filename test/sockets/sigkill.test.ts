import { expect, onTestFinished, test } from "vitest";
import { createQueue, many } from "../http/served.ts";
import { spawnServer } from "../support/server.ts";
import { consumerNamed, openSocket } from "./socket.ts";

const D7 = { consumer: "d7", filter: "commands/d7" };

test("a SIGKILL with sockets open loses nothing that was confirmed, and stores nothing twice", async () => {
  const server = await spawnServer({ manualClock: true });
  onTestFinished(server.stop);
  const queue = await createQueue(server, "fleet");
  const open = () => openSocket(server.url, "fleet", server);
  await queue.subscribe("default", { filter: "jobs" });
  await queue.subscribe("readings", { filter: "readings" });
  const [board, worker] = [await (await open()).subscribe(D7), await (await open()).subscribe({ consumer: "worker" })];
  await queue.send(...["done", "held"].flatMap((body) => ["commands/d7", "jobs"].map((topic) => ({ topic, body }))));
  for (const socket of [board, worker]) await socket.ack((await socket.take(2))[0]);

  const reading = (body) => ({ topic: "readings", body, dedupKey: body });
  for (const body of many(1000)) board.ws.send(JSON.stringify({ op: "send", ref: body, ...reading(body) }));
  const first = await board.next(({ ref }) => ref === "m0");
  await server.restart();
  expect(await board.closed).toMatchObject({ code: 1006 });

  const again = await queue.send(...many(1000).map(reading));
  for (const { ref, id } of [first, ...board.frames]) {
    expect(again[Number(ref.slice(1))]).toMatchObject({ id, duplicate: true });
  }
  expect((await queue.get("/subscriptions/readings")).counts).toMatchObject({ ready: 1000 });

  await server.call("POST", "/v1/clock", { advanceMs: 1 });
  const lastDisconnect = { reason: expect.stringContaining("restarts") };
  expect(await consumerNamed(queue, "d7")).toMatchObject({ online: false, lastDisconnect });
  expect(await (await (await open()).subscribe(D7)).pushed()).toMatchObject([{ body: "held", receives: 1 }]);

  // A lease in a shared subscription runs its time, since its worker may still finish.
  const next = await (await open()).subscribe({ consumer: "worker" });
  expect(await next.pushed()).toEqual([]);
  await server.call("POST", "/v1/clock", { advanceMs: 30_000 });
  expect(await next.pushed()).toMatchObject([{ body: "held", receives: 2 }]);
});
