import { expect, test } from "vitest";
import { spawnServer } from "../support/server.ts";
import { useServer, VERSIONS } from "./broker.ts";
import { bodiesOf, publishing } from "./raw-client.ts";

const newQueue = useServer(() => spawnServer({ manualClock: true }));

test.each(VERSIONS)("in version %i, sessions that are open at a SIGKILL go on where they were", async (version) => {
  const queue = await newQueue({ maxInFlight: 2 });
  const stored = { version, stored: true };
  const writer = await queue.connect("writer", stored);
  writer.send(publishing("up", "once", { qos: 2, messageId: 7 }));
  await writer.next("pubrec");
  const reader = await queue.subscriber("reader", "down", { ...stored, qos: 2 });
  await queue.send("down", "confirmed", "unanswered", "waiting");
  const [confirmed, unanswered] = await reader.take(2);
  reader.send({ cmd: "pubrec", messageId: confirmed.messageId });
  await reader.next("pubrel");
  const member = await queue.subscriber("member", "$share/g/work", stored);
  await queue.send("work", "job");
  await member.next("publish");
  await (await queue.subscriber("watcher", "status/+", stored)).disconnect();
  await queue.subscriber("clean", "down", { version, will: { topic: "status/clean", payload: "gone", qos: 1 } });

  await queue.server.restart();

  const writerAgain = await queue.connect("writer", stored);
  writerAgain.send(publishing("up", "once", { qos: 2, messageId: 7, dup: true }), { cmd: "pubrel", messageId: 7 });
  expect(await writerAgain.rest()).toMatchObject([{ cmd: "pubrec" }, { cmd: "pubcomp" }]);
  expect(bodiesOf((await queue.stored()).filter(({ topic }) => topic === "up"))).toEqual(["once"]);

  const readerAgain = await queue.connect("reader", stored);
  expect(await readerAgain.rest()).toMatchObject([
    { body: "unanswered", dup: true, messageId: unanswered.messageId },
    { cmd: "pubrel", messageId: confirmed.messageId },
  ]);
  readerAgain.send({ cmd: "pubcomp", messageId: confirmed.messageId });
  expect(await readerAgain.rest()).toMatchObject([{ body: "waiting", dup: false }]);

  expect(await (await queue.subscriber("other", "$share/g/work")).next("publish")).toMatchObject({ body: "job" });
  const watcher = await queue.connect("watcher", stored);
  watcher.ack(await watcher.next("publish"));
  const clean = await queue.connect("clean", stored);
  expect(await watcher.rest()).toEqual([]);
  expect(await queue.counts("mqtt:watcher")).toMatchObject({ deliveries: 1, acked: 1 });
  expect([writerAgain, readerAgain, clean].map(({ connack }) => connack.sessionPresent)).toEqual([true, true, false]);
  expect((await queue.consumer("member")).lastDisconnect.reason).toContain("restarts");
});
