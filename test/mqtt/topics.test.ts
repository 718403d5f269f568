import { describe, expect, test } from "vitest";
import { useServer, VERSIONS } from "./broker.ts";
import { bodiesOf } from "./raw-client.ts";

const newQueue = useServer();

describe.each(VERSIONS)("in version %i", (version) => {
  test("+ is one level and # the rest, neither matches a leading $, and overlapping filters give one copy", async () => {
    const queue = await newQueue();
    const one = await queue.subscriber("one", "+/t/+", { version });
    const rest = await queue.subscriber("rest", "s/#", { version, qos: 0 });
    await rest.subscribe("s/t/+", { qos: 2 });
    for (const topic of ["s", "s/t/1", "s/t/1/raw", "$s/t/1"]) await queue.send(topic, topic);

    expect(bodiesOf(await one.rest())).toEqual(["s/t/1"]);
    expect(await rest.rest()).toMatchObject([
      { body: "s", qos: 0 },
      { body: "s/t/1", qos: 2 },
      { body: "s/t/1/raw", qos: 0 },
    ]);
  });

  test("a message goes out at the lower of its own QoS and its subscriber's", async () => {
    const queue = await newQueue();
    const readers = await Promise.all([0, 1, 2].map((qos) => queue.subscriber(`r${qos}`, "t", { version, qos })));
    const writer = await queue.connect("writer", { version });
    for (const qos of [0, 1, 2]) await writer.publish("t", "m", { qos });

    const given = await Promise.all(readers.map((reader) => reader.rest()));
    expect(given.map((packets) => packets.map(({ qos }) => qos).join(""))).toEqual(["000", "011", "012"]);
  });

  test("a retained message is its topic's last value, until an empty one clears it", async () => {
    const queue = await newQueue();
    const early = await queue.subscriber("early", "s/a", { version });
    const writer = await queue.connect("writer", { version });
    await writer.publish("s/a", "old", { retain: true });
    await writer.publish("s/a", "new", { retain: true });
    await writer.publish("s/b", "cleared", { retain: true });
    await writer.publish("s/b", "", { retain: true });

    const late = await queue.subscriber("late", "s/+", { version });
    expect(await late.rest()).toMatchObject([{ topic: "s/a", body: "new", retain: true }]);
    expect(await early.rest()).toMatchObject([{ retain: false }, { retain: false }]);
  });

  test("UNSUBSCRIBE stops one filter, and what waited for it", async () => {
    const queue = await newQueue({ maxInFlight: 1 });
    const client = await queue.subscriber("d", "a", { version });
    await client.subscribe("b");
    await queue.send("a", "held", "waiting");
    const held = await client.next("publish");
    client.send({ cmd: "unsubscribe", messageId: 9, unsubscriptions: ["a", "never"] });
    expect((await client.next("unsuback")).granted).toEqual(version === 5 ? [0, 0x11] : undefined);
    client.ack(held);
    await queue.send("a", "unwanted");
    await queue.send("b", "wanted");

    expect(bodiesOf(await client.rest())).toEqual(["wanted"]);
  });

  test("$opts/ sets a message's options, and is no part of its topic", async () => {
    const queue = await newQueue();
    const client = await queue.connect("d", { version });
    await client.publish("alerts/motion", "plain");
    await client.publish("$opts/priority=3&groupKey=a%2Fb&contentType=text%2Fcsv/alerts/motion", "urgent");
    await client.publish("$opts/delayMs=5000/alerts/motion", "later");

    expect((await queue.call("POST", "/receive", { max: 10 })).messages).toMatchObject([
      { body: "urgent", topic: "alerts/motion", priority: 3, groupKey: "a/b", contentType: "text/csv" },
      { body: "plain", priority: 0 },
    ]);
  });

  test("a dead letter is announced on $dlq/ and its topic", async () => {
    const queue = await newQueue({ maxReceives: 1 });
    const watcher = await queue.subscriber("watcher", "$dlq/#", { version });
    await queue.send("jobs/7", "poison");
    const [{ id, receipt }] = (await queue.call("POST", "/receive")).messages;
    await queue.call("POST", "/nack", { receipts: [receipt], reason: "boom" });

    const { topic, body } = await watcher.next("publish");
    expect(topic).toBe("$dlq/jobs/7");
    expect(JSON.parse(body)).toMatchObject({ id, reason: "max-receives", error: "boom", attempts: 1 });
  });

  test("bytes cross to HTTP and back unchanged", async () => {
    const queue = await newQueue();
    const client = await queue.subscriber("d", "down", { version });
    const payloads = [[0xff, 0, 0xfe], [0xef, 0xbb, 0xbf, 0x61], [0], []].map((bytes) => Buffer.from(bytes));
    for (const payload of payloads) await client.publish("up", payload);
    const { messages } = await queue.call("POST", "/receive", { max: 10 });
    const bytes = messages.map(({ body, bodyBase64 }) => Buffer.from(body ?? bodyBase64, bodyBase64 && "base64"));
    expect(bytes).toEqual(payloads);

    const back = messages.map(({ body, bodyBase64 }) => ({ topic: "down", body, bodyBase64 }));
    await queue.call("POST", "/send", { messages: back });
    expect((await client.rest()).map(({ payload }) => payload)).toEqual(payloads);
  });
});
