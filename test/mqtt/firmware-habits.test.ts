import { once } from "node:events";
import { describe, expect, test } from "vitest";
import WebSocket from "ws";
import { useServer, VERSIONS } from "./broker.ts";
import { bodiesOf, publishing } from "./raw-client.ts";

const newQueue = useServer();

describe.each(VERSIONS)("in version %i", (version) => {
  test("three publishes in one message arrive in order, even behind the CONNECT, and each reply is a message", async () => {
    const queue = await newQueue();
    const client = await queue.open({ version });
    const publishes = ["a", "b", "c"].map((body, i) => publishing("t", body, { messageId: i + 1 }));
    client.send(queue.connecting("d", { version }), ...publishes);

    await client.next("connack");
    expect((await client.take(3, "puback")).map(({ messageId }) => messageId)).toEqual([1, 2, 3]);
    expect(client.frames).toHaveLength(4);
    expect(bodiesOf(await queue.stored())).toEqual(["a", "b", "c"]);
  });

  test("a packet that is cut at any byte arrives", async () => {
    const queue = await newQueue();
    const client = await queue.open({ version });
    for (const byte of client.bytesOf(queue.connecting("d", { version }))) client.send(Uint8Array.of(byte));
    await client.next("connack");
    const body = "x".repeat(130);
    const bytes = client.bytesOf(publishing("t", body));
    for (let cut = 1; cut < bytes.length; cut++) {
      client.send(bytes.subarray(0, cut));
      client.send(bytes.subarray(cut));
    }

    await client.take(bytes.length - 1, "puback");
    expect(bodiesOf(await queue.stored())).toEqual(Array(bytes.length - 1).fill(body));
  });

  test("a large publish in pieces of 1,024 bytes is pushed whole, byte for byte", async () => {
    const queue = await newQueue();
    const reader = await queue.subscriber("reader", "t", { version });
    const client = await queue.connect("d", { version });
    const payload = Buffer.from(Array.from({ length: 100_000 }, (_, i) => i % 251));
    const bytes = client.bytesOf(publishing("t", payload));
    for (let at = 0; at < bytes.length; at += 1024) client.send(bytes.subarray(at, at + 1024));

    expect((await reader.next("publish")).payload.equals(payload)).toBe(true);
    expect(reader.frames.at(-1)).toHaveLength(bytes.length);
  });

  test("a QoS 2 publish that comes four times gets four PUBRECs and is stored once", async () => {
    const queue = await newQueue();
    const client = await queue.connect("d", { version });
    for (let i = 0; i < 4; i++) client.send(publishing("t", "once", { qos: 2, messageId: 7, dup: i > 0 }));
    await client.take(4, "pubrec");
    client.send({ cmd: "pubrel", messageId: 7 }, { cmd: "pubrel", messageId: 7 });
    await client.take(2, "pubcomp");
    client.send(publishing("t", "its id is free again", { qos: 2, messageId: 7 }));
    await client.next("pubrec");

    expect(bodiesOf(await queue.stored())).toEqual(["once", "its id is free again"]);
  });

  test("a link that dies between PUBREC and PUBREL leaves one message", async () => {
    const queue = await newQueue();
    const before = await queue.connect("d", { version, stored: true });
    before.send(publishing("t", "once", { qos: 2, messageId: 7 }));
    await before.next("pubrec");
    await queue.drop(before, "d");

    const after = await queue.connect("d", { version, stored: true });
    after.send(publishing("t", "once", { qos: 2, messageId: 7, dup: true }), { cmd: "pubrel", messageId: 7 });
    expect(await after.rest()).toMatchObject([{ cmd: "pubrec" }, { cmd: "pubcomp", messageId: 7 }]);
    expect(bodiesOf(await queue.stored())).toEqual(["once"]);
  });

  test("a PUBREL for an unknown id gets PUBCOMP", async () => {
    const client = await (await newQueue()).connect("d", { version });
    client.send({ cmd: "pubrel", messageId: 9 });

    expect(await client.next("pubcomp")).toMatchObject({ messageId: 9, ...(version === 5 && { reasonCode: 0x92 }) });
  });

  test("QoS 1 is never deduplicated by packet id, and a repeated SUBSCRIBE doubles nothing", async () => {
    const queue = await newQueue();
    const reader = await queue.subscriber("reader", "t", { version });
    expect(await reader.subscribe("t")).toBe(1);
    const client = await queue.connect("d", { version });
    client.send(publishing("t", "a"), publishing("t", "b", { dup: true }));
    await client.take(2, "puback");

    expect(bodiesOf(await reader.rest())).toEqual(["a", "b"]);
  });

  test("a reading that is sent three times with one dedupKey is acked each time and stored once", async () => {
    const queue = await newQueue();
    const client = await queue.connect("d", { version });
    const reading = publishing("$opts/dedupKey=d7-3-118/sensors/t", "21.5");
    client.send(reading, reading, reading);

    expect((await client.take(3, "puback")).map(({ reasonCode = 0 }) => reasonCode)).toEqual([0, 0, 0]);
    expect(await queue.stored()).toMatchObject([{ topic: "sensors/t", body: "21.5" }]);
  });

  test("a board that sleeps without closing its socket gets its command when it wakes", async () => {
    const queue = await newQueue({ maxReceives: 1 });
    const asleep = await queue.subscriber("d", "commands/d", { version, stored: true });
    asleep.socket.pause();
    await queue.send("commands/d", "reboot");
    await queue.advance(600_000);

    const awake = await queue.connect("d", { version, stored: true });
    const command = await awake.next("publish");
    awake.ack(command);
    expect([command.body, await awake.rest()]).toEqual(["reboot", []]);
    expect(await queue.counts("mqtt:d")).toMatchObject({ acked: 1, dead: 0, leased: 0 });
  });
});

test("MQTT 3.1 works too", async () => {
  const queue = await newQueue();
  const client = await queue.subscriber("d", "t", { version: 3, subprotocols: ["mqttv3.1"] });
  await client.publish("t", "old");

  expect(await client.next("publish")).toMatchObject({ body: "old" });
});

test.each(["mqtt", "mqttv3.1", "arduino"])("the subprotocol %s is echoed in a short 101", async (offered) => {
  const socket = new WebSocket((await newQueue()).url, ["other", offered], { origin: "file://" });
  const [[{ rawHeaders }]] = await Promise.all([once(socket, "upgrade"), once(socket, "open")]);
  socket.terminate();

  expect(socket.protocol).toBe(offered);
  expect(rawHeaders.join(": ").length).toBeLessThan(256);
});

test("a client that connects, publishes and closes without waiting loses nothing", async () => {
  const queue = await newQueue();
  const { token } = await queue.key();
  const client = await queue.open();
  client.send(queue.connecting("d", { token }), publishing("t", "hasty", { qos: 0 }));
  client.socket.close();
  await client.closed;

  expect(bodiesOf(await queue.stored())).toEqual(["hasty"]);
});
