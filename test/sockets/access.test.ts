import { expect, test } from "vitest";
import { bodiesOf, many, refusal } from "../http/served.ts";
import { consumerNamed, error, useSocketServer } from "./socket.ts";

const server = useSocketServer();

const device = (clientId) =>
  server.key({ actions: ["send", "consume"], topics: ["readings/#", `commands/${clientId}`], clientId });

test("an upgrade needs a token that reaches a queue that exists", async () => {
  const queue = await server.queue();
  const elsewhere = await server.key({ actions: ["admin"], queues: ["other"] });
  const refused = (options, at = queue) => expect(server.open(at, options)).rejects;

  await refused({ token: null }).toMatchObject(refusal(401, "unauthorized"));
  await refused({ token: "wrong" }).toMatchObject(refusal(401, "unauthorized"));
  await refused(elsewhere).toMatchObject(refusal(403, "forbidden"));
  await refused({ query: "?tokn=x" }).toMatchObject(refusal(400, "invalid_request", "Did you mean token?"));
  await refused({}, { name: "missing" }).toMatchObject(refusal(404, "queue_not_found"));
  expect(await queue.call("GET", "/ws")).toMatchObject(refusal(400, "invalid_request", "WebSocket"));
  const socket = await server.open(queue, { token: null, query: `?token=${server.token()}` });
  expect(await socket.call("send", { body: "in" })).toMatchObject({ op: "ok" });
});

test.each([
  [[], ""],
  [["arduino"], "arduino"],
  [["chat", "foldq"], "foldq"],
  [["my.protocol"], "my.protocol"],
])("offered %j, the server chooses '%s', in a 101 of under 256 bytes", async (protocols, chosen) => {
  const { ws, response } = await server.open(await server.queue(), { protocols, headers: { origin: "file://" } });

  expect(ws.protocol).toBe(chosen);
  expect(`HTTP/1.1 101 Switching Protocols\r\n${response.rawHeaders.join(": ")}\r\n\r\n`.length).toBeLessThan(256);
});

test.each([
  ["send", ["send"]],
  ["consume", ["subscribe", "unsubscribe", "ack", "nack", "extend", "release"]],
  ["read", ["tail"]],
])("the action %s allows %j and no other op", async (action, ops) => {
  const socket = await server.open(await server.queue(), await server.key({ actions: [action] }));
  const lease = { receipts: ["r"] };
  const frames = { send: { body: "m" }, subscribe: {}, unsubscribe: {}, tail: {} };

  for (const [op, fields] of Object.entries({ ...frames, ack: lease, nack: lease, extend: lease, release: lease })) {
    expect(await socket.call(op, fields)).toMatchObject(ops.includes(op) ? { op: "ok" } : error("forbidden"));
  }
});

test("a device's key keeps it to its topics and its name", async () => {
  const queue = await server.queue();
  const socket = await server.open(queue, await device("d7"));

  expect(await socket.call("send", { topic: "commands/d8", body: "x" })).toMatchObject(error("forbidden"));
  for (const fields of [{}, { filter: "commands/+" }, { filter: "commands/d7", consumer: "d8" }]) {
    expect(await socket.call("subscribe", fields)).toMatchObject(error("forbidden"));
  }
  await socket.subscribe({ filter: "commands/d7" });
  await queue.send({ topic: "commands/d8", body: "other" }, { topic: "commands/d7", body: "mine" });

  expect(bodiesOf(await socket.pushed())).toEqual(["mine"]);
  expect(await consumerNamed(queue, "d7")).toMatchObject({ lastRefusal: expect.stringContaining("bound to") });
});

test("each device has dedup keys of its own", async () => {
  const queue = await server.queue();
  for (const name of ["d7", "d8"]) {
    const socket = await server.open(queue, await device(name));
    const reply = await socket.call("send", { topic: "readings/t", body: "1", dedupKey: "1" });
    expect(reply).toMatchObject({ duplicate: false });
  }
});

test("a limited key cannot take over a wider subscription, or be fed by one that is widened", async () => {
  const queue = await server.queue();
  const key = await server.key({ actions: ["consume"], topics: ["a/#"] });
  await server.consumer(queue, { consumer: "wide", filter: "#" });
  await queue.subscribe("narrow", { filter: "a/#" });
  const socket = await server.consumer(queue, { subscription: "narrow" }, key);

  expect(await socket.call("subscribe", { consumer: "wide", filter: "a/b" })).toMatchObject(error("forbidden"));
  await queue.subscribe("narrow", { filter: "#" });
  await queue.send({ topic: "b", body: "secret" });
  expect(await socket.pushed()).toEqual([]);
});

test("revoking a key closes its sockets on every queue, hands back their leases, and spares the rest", async () => {
  const queues = [await server.queue(), await server.queue()];
  const key = await server.key({ actions: ["consume"] });
  const sockets = await Promise.all(queues.map((queue) => server.consumer(queue, { consumer: "w" }, key)));
  await queues[0].send("held");
  const other = await server.consumer(queues[0]);
  await server.call("DELETE", `/v1/keys/${key.id}`);

  for (const socket of sockets) {
    expect(await socket.closed).toEqual({ code: 1008, reason: "Its key was revoked." });
    expect(socket.frames.at(-1)).toMatchObject(error("unauthorized"));
  }
  expect(await other.take()).toMatchObject([{ body: "held", receives: 1 }]);
  await expect(server.open(queues[0], key)).rejects.toMatchObject(refusal(401, "unauthorized"));
});

test("no socket that was opening during a revocation stays open", async () => {
  const queue = await server.queue();
  const key = await server.key({ actions: ["send"] });
  await server.open(queue, key);
  const ending = () =>
    server.open(queue, key).then(
      async ({ closed }) => (await closed).code,
      ({ status }) => status,
    );
  const early = many(15).map(ending);
  const revoked = server.call("DELETE", `/v1/keys/${key.id}`);

  for (const outcome of await Promise.all([...early, ...many(15).map(ending)])) expect([401, 1008]).toContain(outcome);
  expect((await revoked).status).toBe(204);
});
