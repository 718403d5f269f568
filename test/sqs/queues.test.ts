import { paginateListQueues } from "@aws-sdk/client-sqs";
import { expect, test } from "vitest";
import { bodiesOf, EVERYTHING, sqsError, useSqs } from "./served.ts";

const server = useSqs({ manualClock: true });
const redriveTo = ({ arn }) => ({ RedrivePolicy: JSON.stringify({ deadLetterTargetArn: arn, maxReceiveCount: 1 }) });

test("attributes are the queue's settings, in both directions", async () => {
  const queue = await server.sqsQueue({ VisibilityTimeout: "7", KmsMasterKeyId: "alias/k" });
  const settings = {
    visibilityTimeoutMs: 7000,
    maxReceives: null,
    ttlMs: 345_600_000,
    onExpire: "drop",
    lateAck: "accept",
  };
  expect((await queue.native("PATCH", "", { delayMs: 3000 })).settings).toMatchObject(settings);
  await queue.send("m");
  const now = await server.advance(2000);
  await queue.call("setQueueAttributes", { Attributes: { MaximumMessageSize: "2048" } });

  expect(await queue.attributes()).toMatchObject({
    QueueArn: queue.arn,
    DelaySeconds: "3",
    MaximumMessageSize: "2048",
    KmsMasterKeyId: "alias/k",
    ApproximateNumberOfMessagesDelayed: "1",
    LastModifiedTimestamp: String(Math.floor(now / 1000)),
  });
});

test("creating a queue again changes nothing, and is an error only if an attribute differs", async () => {
  const queue = await server.sqsQueue({ DelaySeconds: "1", MessageRetentionPeriod: "60" });
  const create = (Attributes) => server.client().createQueue({ QueueName: queue.name, Attributes });
  const seq = await queue.seq();

  expect(await create({ DelaySeconds: "1", ReceiveMessageWaitTimeSeconds: "0" })).toMatchObject({
    QueueUrl: queue.QueueUrl,
  });
  await expect(create({ DelaySeconds: "2" })).rejects.toMatchObject({ name: "QueueNameExists" });
  expect(await queue.seq()).toBe(seq);
});

test("queues are found by name, by any host's URL and by prefix, until they are deleted", async () => {
  const client = server.client();
  for (const name of ["list-a", "list-b", "list-c"]) await server.queue({}, name);
  const pages = [];
  for await (const page of paginateListQueues({ client, pageSize: 2 }, { QueueNamePrefix: "list-" }))
    pages.push(page.QueueUrls);
  const url = (name) => `${server.origin()}/000000000000/${name}`;
  expect(pages).toEqual([[url("list-a"), url("list-b")], [url("list-c")]]);
  expect(await client.getQueueUrl({ QueueName: "list-a" })).toMatchObject({ QueueUrl: url("list-a") });

  await client.sendMessage({ QueueUrl: "list-a", MessageBody: "m" });
  await client.deleteQueue({ QueueUrl: "http://127.0.0.1:1/123456789012/list-a" });
  await expect(client.getQueueUrl({ QueueName: "list-a" })).rejects.toMatchObject({ name: "QueueDoesNotExist" });
});

test("a purge takes every message, and a FIFO queue's memory of duplicates", async () => {
  const queue = await server.sqsQueue({ FifoQueue: "true" });
  const ids = { MessageGroupId: "g", MessageDeduplicationId: "d" };
  await queue.send("old", ids);
  await queue.receive();
  await queue.call("purgeQueue");
  await queue.send("new", ids);
  expect(bodiesOf(await queue.receive())).toEqual(["new"]);
});

test("tags are shared with the native API", async () => {
  const queue = await server.sqsQueue();
  await queue.call("tagQueue", { Tags: { team: "a", cost: "1" } });
  await queue.call("untagQueue", { TagKeys: ["cost", "absent"] });
  await queue.native("PATCH", "", { tags: { native: "" } });
  expect((await queue.call("listQueueTags")).Tags).toEqual({ team: "a", native: "" });
});

test("permissions are kept in the policy", async () => {
  const queue = await server.sqsQueue();
  const add = () =>
    queue.call("addPermission", { Label: "l", AWSAccountIds: ["123456789012"], Actions: ["SendMessage"] });
  await add();
  await expect(add()).rejects.toMatchObject(sqsError("InvalidParameterValue"));
  expect(JSON.parse((await queue.attributes()).Policy).Statement).toMatchObject([
    { Sid: "l", Action: "SQS:SendMessage" },
  ]);
  await queue.call("removePermission", { Label: "l" });
  expect(await queue.attributes()).not.toHaveProperty("Policy");
});

async function givenDeadLetters(bodies) {
  const dead = await server.sqsQueue();
  const source = await server.sqsQueue(redriveTo(dead));
  const kill = async () => {
    await source.receive();
    await server.advance(30_000);
  };
  const ids = [];
  for (const body of bodies) ids.push((await source.send(body)).MessageId);
  await kill();
  const tasks = async () => (await dead.call("listMessageMoveTasks", { SourceArn: dead.arn })).Results;
  return { dead, source, ids, kill, tasks };
}

test("a dead letter keeps its id and its count, is moved back, and can die again", async () => {
  const { dead, source, ids, kill, tasks } = await givenDeadLetters(["poison"]);
  const Attributes = { ApproximateReceiveCount: "2", DeadLetterQueueSourceArn: source.arn };
  const isThere = async () => {
    expect(await dead.receive({ ...EVERYTHING, VisibilityTimeout: 0 })).toMatchObject([
      { MessageId: ids[0], Attributes },
    ]);
  };
  await isThere();
  expect(await source.attributes()).toMatchObject(redriveTo(dead));
  expect((await dead.call("listDeadLetterSourceQueues")).queueUrls).toEqual([source.QueueUrl]);

  await dead.call("startMessageMoveTask", { SourceArn: dead.arn });
  await server.advance(0);
  expect(await tasks()).toMatchObject([{ Status: "COMPLETED", ApproximateNumberOfMessagesMoved: 1 }]);
  expect(await dead.receive()).toEqual([]);
  await kill();
  await isThere();
  for (const queue of [source, dead]) {
    expect(await queue.native("POST", "/verify")).toMatchObject({ ok: true });
    expect((await queue.native("GET", `/messages/${ids[0]}`)).deliveries).toHaveLength(2);
  }
});

test("a slow move task can be cancelled, and one whose destination has gone fails and loses nothing", async () => {
  const { dead, tasks } = await givenDeadLetters(["1", "2", "3"]);
  const target = await server.sqsQueue();
  const task = { SourceArn: dead.arn, DestinationArn: target.arn, MaxNumberOfMessagesPerSecond: 1 };
  const { TaskHandle } = await dead.call("startMessageMoveTask", task);
  await expect(dead.call("startMessageMoveTask", task)).rejects.toMatchObject(sqsError("InvalidParameterValue"));
  await server.advance(1000);
  expect(await tasks()).toMatchObject([{ ...task, TaskHandle, Status: "RUNNING" }]);
  expect(await dead.call("cancelMessageMoveTask", { TaskHandle })).toMatchObject({
    ApproximateNumberOfMessagesMoved: 1,
  });
  await server.advance(5000);
  expect(await tasks()).toMatchObject([{ Status: "CANCELLED" }]);
  expect(bodiesOf(await target.receive())).toEqual(["1"]);

  await dead.call("startMessageMoveTask", task);
  await target.call("deleteQueue");
  await server.advance(1000);
  expect(await tasks()).toMatchObject([{ Status: "FAILED", FailureReason: expect.stringContaining("no queue") }]);
  expect(bodiesOf(await dead.receive())).toEqual(["2", "3"]);
});

test("a message sent to a FIFO queue while it is being purged stays, and is not stored twice", async () => {
  const queue = await server.sqsQueue({ FifoQueue: "true" });
  const messages = Array.from({ length: 1000 }, () => ({ body: "old" }));
  for (let i = 0; i < 20; i++) await queue.native("POST", "/send", { messages });
  const send = () => queue.send("new", { MessageGroupId: "g", MessageDeduplicationId: "d" });

  const purging = queue.call("purgeQueue");
  while ((await queue.native("GET")).counts.purged === 0);
  const { MessageId } = await send();
  await purging;

  expect(await send()).toMatchObject({ MessageId });
  expect(bodiesOf(await queue.receive())).toEqual(["new"]);
});
