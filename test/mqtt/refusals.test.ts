import { describe, expect, test } from "vitest";
import { useServer, VERSIONS } from "./broker.ts";
import { bodiesOf, publishing } from "./raw-client.ts";

const newQueue = useServer();

const REFUSED_PUBLISHES = [
  { what: "outside its key's topics", topic: "other", close: 1008, reason: 0x87, says: "leaves out other" },
  { what: "with a bad option", topic: "$opts/priorty=1/t", close: 1008, reason: 0x83, says: "Did you mean priority?" },
  { what: "over maxMessageBytes", body: "x".repeat(2000), close: 1009, reason: 0x83, says: "maxMessageBytes" },
  { what: "to a full queue", close: 1013, reason: 0x97, says: "default" },
];

describe.each(REFUSED_PUBLISHES)("a publish $what", ({ topic = "t", body = "m", close, reason, says }) => {
  async function givenFullQueue(options) {
    const queue = await newQueue({ maxMessageBytes: 1024, maxDepth: 1 });
    const client = await queue.connect("d", { ...options, token: (await queue.key({ topics: ["t"] })).token });
    await client.publish("t", "kept");
    return { queue, client };
  }

  test(`is never acked in 3.1.1: the socket closes with ${close}, and the reason is kept`, async () => {
    const { queue, client } = await givenFullQueue({ version: 4 });
    client.send(publishing(topic, body));

    expect(await client.closed).toMatchObject({ code: close, unread: [] });
    expect((await queue.consumer("d")).lastDisconnect.reason).toContain(says);
    expect(bodiesOf(await queue.stored())).toEqual(["kept"]);
  });

  test("gets a reason code in 5, and the connection stays", async () => {
    const { queue, client } = await givenFullQueue({ version: 5 });
    const refusal = { reasonCode: reason, properties: { reasonString: expect.stringContaining(says) } };

    for (const qos of [1, 2]) expect(await client.publish(topic, body, { qos })).toMatchObject(refusal);
    expect(await queue.consumer("d")).toMatchObject({ online: true, lastRefusal: expect.stringContaining(says) });
  });
});

describe.each(VERSIONS)("in version %i", (version) => {
  const either = (before5, in5) => (version === 5 ? in5 : before5);

  test.each([
    ["QoS 3", Buffer.from([0x36, 5, 0, 1, 0x74, 0, 1]), 1002, 0x81, "There is no QoS 3"],
    ["a packet that only servers send", Buffer.from([0xd0, 0]), 1002, 0x82, "Only a server"],
    ["the header of 256 MB", Buffer.from([0x30, 0xff, 0xff, 0xff, 0x7f]), 1009, 0x95, "the limit is 1064960"],
    ["text", "hello", 1002, 0x82, "binary"],
  ])("%s costs only its own connection, and the reason is kept", async (_, frame, code, reasonCode, says) => {
    const queue = await newQueue();
    const bystander = await queue.subscriber("bystander", "t");
    const client = await queue.connect("d", { version });
    await client.publish("t", "before");
    client.socket.send(frame);
    client.send(publishing("t", "after"));

    expect(await client.closed).toMatchObject({ code, unread: either([], [{ cmd: "disconnect", reasonCode }]) });
    expect((await queue.consumer("d")).lastDisconnect.reason).toContain(says);
    expect(bodiesOf(await bystander.rest())).toEqual(["before"]);
  });

  test("a wrong token or none is refused, with what came behind it, and the id's owner stays", async () => {
    const queue = await newQueue();
    const owner = await queue.connect("d");
    for (const token of ["wrong", null]) {
      const client = await queue.open({ version });
      client.send(queue.connecting("d", { version, token }), publishing("t", "m"));
      expect(await client.closed).toMatchObject({ unread: [either({ returnCode: 4 }, { reasonCode: 0x86 })] });
    }

    expect([await owner.rest(), await queue.stored()]).toEqual([[], []]);
    expect(await queue.refused()).toMatchObject([
      { clientId: "d", reason: expect.stringContaining("token") },
      { clientId: "d", reason: expect.stringContaining("That token is wrong") },
    ]);
  });

  test("a device's key works for its own queue, client id and topics alone", async () => {
    const queue = await newQueue();
    const { token } = await queue.key({ clientId: "d7", topics: ["d7/#"] });
    const elsewhere = await queue.key({ queues: ["other"] });
    const will = { topic: "d8/status", payload: "gone" };
    const forbidden = either(5, 0x87);
    expect((await queue.tryConnect("d8", { version, token })).code).toBe(forbidden);
    expect((await queue.tryConnect("d7", { version, token, will })).code).toBe(forbidden);
    expect((await queue.tryConnect("d7", { version, token: elsewhere.token })).code).toBe(forbidden);

    const client = await queue.connect("d7", { version, token: null, query: `?token=${token}` });
    for (const filter of ["#", "+/commands", "$share/default/#"]) {
      expect(await client.subscribe(filter)).toBe(either(0x80, 0x87));
    }
    expect(await client.subscribe("d7/commands")).toBe(1);
  });
});

test.each([
  ["that may only send", { actions: ["send"] }],
  ["for other topics", { topics: ["other"] }],
])("a key %s can neither take up nor discard another's session", async (_, limits) => {
  const queue = await newQueue();
  await (await queue.subscriber("d", "t", { stored: true })).disconnect();
  await queue.send("t", "waiting");
  const { token } = await queue.key(limits);

  for (const stored of [true, false]) expect((await queue.tryConnect("d", { token, stored })).code).toBe(5);
  expect(await queue.counts("mqtt:d")).toMatchObject({ ready: 1 });
});

test("a key that may only send cannot subscribe, and one that may only consume cannot publish", async () => {
  const queue = await newQueue();
  const sender = await queue.connect("sender", { version: 5, token: (await queue.key({ actions: ["send"] })).token });
  const reader = await queue.connect("reader", {
    version: 5,
    token: (await queue.key({ actions: ["consume"] })).token,
  });

  expect(await sender.subscribe("t")).toBe(0x87);
  expect(await reader.publish("t", "m")).toMatchObject({ reasonCode: 0x87 });
});

test("devices with keys of their own do not share dedup keys", async () => {
  const queue = await newQueue();
  for (const clientId of ["d7", "d8"]) {
    const client = await queue.connect(clientId, { token: (await queue.key({ clientId })).token });
    await client.publish("$opts/dedupKey=1/t", clientId);
  }

  expect(bodiesOf(await queue.stored())).toEqual(["d7", "d8"]);
});

test("revoking a key closes its socket, with no will", async () => {
  const queue = await newQueue();
  const { id, token } = await queue.key();
  const client = await queue.connect("d", { token, will: { topic: "t", payload: "gone" } });
  await queue.server.call("DELETE", `/v1/keys/${id}`);

  expect(await client.closed).toMatchObject({ code: 1008, reason: "Its key was revoked." });
  expect((await queue.tryConnect("d", { token })).code).toBe(4);
  expect(await queue.stored()).toEqual([]);
});

test.each([
  ["a first packet that is not CONNECT", [0xc0, 0], 1002, "must be CONNECT"],
  ["a CONNECT over 32 KiB", [0x10, 0x80, 0x80, 0x02], 1009, "the limit is 32768"],
])("%s is turned away, and the reason is kept", async (_, bytes, code, says) => {
  const queue = await newQueue();
  const client = await queue.open();
  client.send(Buffer.from(bytes));

  expect(await client.closed).toMatchObject({ code, unread: [] });
  expect(await queue.refused()).toMatchObject([{ clientId: null, reason: expect.stringContaining(says) }]);
});
