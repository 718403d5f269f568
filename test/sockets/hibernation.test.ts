import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished, test } from "vitest";
import { accepted, bodiesOf, createQueue } from "../http/served.ts";
import { startTestServer } from "../support/server.ts";
import { consumerNamed, error, openSocket } from "./socket.ts";

/** workerd hibernates an object that has been idle for 10 s, and nothing can hurry it or tell of it. */
const IDLE_MS = 13_000;

test("sockets carry on across a hibernation", async () => {
  const server = await startTestServer({ manualClock: true });
  onTestFinished(server.stop);
  const queue = await createQueue(server, "fleet", { visibilityTimeoutMs: 600_000 });
  const open = (token = server.token) => openSocket(server.url, "fleet", { token });
  const own = async (consumer, fields, token?) =>
    (await open(token)).subscribe({ consumer, filter: `commands/${consumer}`, ...fields });
  const command = (consumer, body) => queue.send({ topic: `commands/${consumer}`, body });
  const wanted = { name: "d", queues: ["*"], actions: ["send", "consume"], topics: ["commands/keyed"] };
  const key = accepted(await server.call("POST", "/v1/keys", wanted));

  await queue.subscribe("default", { filter: "fleet" });
  const [a, b] = [await (await open()).subscribe({ consumer: "a" }), await (await open()).subscribe({ consumer: "b" })];
  for (const body of ["a1", "b1", "a2"]) await queue.send(body);
  const full = await own("full", { maxInFlight: 1, maxFrameBytes: 600 });
  const [silent, pinging] = [await own("silent"), await own("pinging")];
  const [leaving, replaced, keyed] = [await own("leaving"), await own("replaced"), await own("keyed", {}, key.token)];
  for (const name of ["full", "silent", "pinging", "leaving", "replaced"]) await command(name, "before");
  for (const body of ["x".repeat(600), "waiting"]) await command("full", body);
  const tail = await open();
  await tail.call("tail");
  const before = (await queue.events()).at(-1).seq;

  // Pings do not keep it awake.
  for (let waited = 0; waited < IDLE_MS; waited += 1000) await Promise.all([pinging.ping(), sleep(1000)]);
  expect(await server.usage("fleet"), "a new object has counted nothing").toMatchObject({ rowsWritten: 0 });

  await leaving.close();
  expect(await consumerNamed(queue, "leaving")).toMatchObject({ online: false, backlog: 1 });
  expect(await consumerNamed(queue, "full")).toMatchObject({ online: true, inFlight: 1, backlog: 2 });

  await queue.send("b2", "a3");
  expect([bodiesOf(await a.pushed()), bodiesOf(await b.pushed())]).toEqual([
    ["a1", "a2", "a3"],
    ["b1", "b2"],
  ]);

  expect((await full.ack(...(await full.take()))).results).toEqual([{ ok: true }]);
  expect(bodiesOf(await full.pushed())).toEqual(["waiting"]);

  expect(await (await own("replaced")).take()).toMatchObject([{ body: "before", receives: 1 }]);
  expect(await replaced.closed).toMatchObject({ code: 1008 });

  expect(await keyed.call("send", { topic: "fleet", body: "" })).toMatchObject(error("forbidden"));
  await server.call("DELETE", `/v1/keys/${key.id}`);
  expect(await keyed.closed).toMatchObject({ reason: "Its key was revoked." });

  await server.call("POST", "/v1/clock", { advanceMs: 600_000 });
  expect(await silent.closed).toMatchObject({ reason: expect.stringContaining("silent") });
  expect(await pinging.take(2)).toMatchObject([{ receives: 1 }, { receives: 2 }]);

  await queue.call("PATCH", "", { maxReceives: 9 });
  expect(await tail.eventsUntil("configured")).toEqual(await queue.events(`after=${before}`));
});
