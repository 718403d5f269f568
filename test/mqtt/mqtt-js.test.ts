import mqtt from "mqtt";
import { describe, expect, onTestFinished, test } from "vitest";
import { useServer, VERSIONS } from "./broker.ts";

const newQueue = useServer();

const SOON = { timeout: 60_000 };

describe.each(VERSIONS)("MQTT.js in version %i", (protocolVersion) => {
  async function connect(queue, clientId, options = {}) {
    const login = { username: "any", password: queue.server.token, clientId };
    const client = mqtt.connect(queue.url, { protocolVersion, reconnectPeriod: 0, ...login, ...options });
    const heard = [];
    client.on("message", (_, payload, { qos }) => heard.push(`${qos} ${payload}`));
    onTestFinished(() => client.endAsync(true));
    await new Promise((resolve, reject) => client.once("connect", resolve).once("error", reject));
    return { client, heard };
  }

  test("publishes and is pushed at each QoS, and its readings are worked over HTTP", async () => {
    const queue = await newQueue();
    const reader = await connect(queue, "reader");
    await reader.client.subscribeAsync("sensors/+", { qos: 2 });
    const { client } = await connect(queue, "writer");
    for (const qos of [0, 1, 2]) await client.publishAsync("sensors/t", `m${qos}`, { qos });

    await expect.poll(() => reader.heard, SOON).toEqual(["0 m0", "1 m1", "2 m2"]);
    await expect.poll(() => queue.counts("mqtt:reader"), SOON).toMatchObject({ acked: 3 });
    const { messages } = await queue.call("POST", "/receive", { max: 10 });
    expect(messages.map(({ topic, body }) => `${topic} ${body}`)).toEqual([0, 1, 2].map((i) => `sensors/t m${i}`));
  });

  test("is given the commands that HTTP sent while it was away", async () => {
    const queue = await newQueue();
    const stored = { clean: false, properties: { sessionExpiryInterval: 60 } };
    const { client } = await connect(queue, "d", stored);
    await client.subscribeAsync("commands/d", { qos: 1 });
    await client.endAsync();
    await queue.send("commands/d", "open", "close");

    const { heard } = await connect(queue, "d", stored);
    await expect.poll(() => heard, SOON).toEqual(["1 open", "1 close"]);
  });

  test("answers the server's PUBREL by itself, so QoS 0 flows past 4 MiB", async () => {
    const queue = await newQueue();
    const { client, heard } = await connect(queue, "d");
    await client.subscribeAsync("t", { qos: 0 });
    for (let i = 0; i < 7; i++) await queue.send("t", "x".repeat(1_000_000));

    await expect.poll(() => heard.length, SOON).toBe(7);
  });

  test("is told of a wrong token", async () => {
    const refusal = { code: protocolVersion === 5 ? 0x86 : 4 };

    await expect(connect(await newQueue(), "d", { password: "wrong" })).rejects.toMatchObject(refusal);
  });
});
