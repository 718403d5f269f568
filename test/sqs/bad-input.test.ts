import { beforeAll, expect, test } from "vitest";
import { many } from "../http/served.ts";
import { sqsError, useSqs } from "./served.ts";

const server = useSqs();
const queues = {};
beforeAll(async () => {
  Object.assign(queues, { standard: await server.sqsQueue(), fifo: await server.sqsQueue({ FifoQueue: "true" }) });
});

const INVALID = "InvalidParameterValue";
const LEGACY = "AWS.SimpleQueueService.";
const MIB = 1024 * 1024;
const attribute = (name, StringValue = "v", DataType = "String") => ({
  MessageAttributes: { [name]: { DataType, StringValue } },
});
const entries = (ids, MessageBody = "m") => ({ Entries: ids.map((Id) => ({ Id, MessageBody })) });
const redrive = (name, maxReceiveCount = 1) => {
  const deadLetterTargetArn = `arn:aws:sqs:eu-west-2:000000000000:${name}`;
  return { Attributes: { RedrivePolicy: JSON.stringify({ deadLetterTargetArn, maxReceiveCount }) } };
};

test.each([
  ["an empty body", "MissingParameter", "sendMessage", { MessageBody: "" }],
  ["a control character", "InvalidMessageContents", "sendMessage", { MessageBody: "\x08" }],
  ["a lone surrogate", "InvalidMessageContents", "sendMessage", { MessageBody: "\ud800" }],
  ["a body over 1 MiB", INVALID, "sendMessage", { MessageBody: "x".repeat(MIB + 1) }],
  ["a long delay", INVALID, "sendMessage", { DelaySeconds: 901 }],
  ["a dedup id on a standard queue", INVALID, "sendMessage", { MessageDeduplicationId: "d" }],
  ["a reserved attribute", INVALID, "sendMessage", attribute("AWS.x")],
  ["an attribute name over 256 bytes", INVALID, "sendMessage", attribute("é".repeat(129))],
  ["an attribute with a lone surrogate", INVALID, "sendMessage", attribute("a", "\udc00")],
  ["a Number that is none", INVALID, "sendMessage", attribute("a", "1x", "Number")],
  [
    "11 attributes",
    INVALID,
    "sendMessage",
    { MessageAttributes: Object.assign({}, ...many(11).map((name) => attribute(name).MessageAttributes)) },
  ],
  ["no group", "MissingParameter", "sendMessage", { MessageDeduplicationId: "d" }, "fifo"],
  ["no dedup id", INVALID, "sendMessage", { MessageGroupId: "g" }, "fifo"],
  ["an empty batch", `${LEGACY}EmptyBatchRequest`, "sendMessageBatch", entries([])],
  ["11 entries", `${LEGACY}TooManyEntriesInBatchRequest`, "sendMessageBatch", entries(many(11))],
  ["a repeated id", `${LEGACY}BatchEntryIdsNotDistinct`, "sendMessageBatch", entries(["a", "a"])],
  ["a bad id", `${LEGACY}InvalidBatchEntryId`, "sendMessageBatch", entries(["a", "b:"])],
  [
    "a batch over 1 MiB",
    `${LEGACY}BatchRequestTooLong`,
    "sendMessageBatch",
    entries(["a", "b"], "x".repeat(MIB / 2 + 1)),
  ],
  ["a long wait", INVALID, "receiveMessage", { WaitTimeSeconds: 21 }],
  ["a forged handle", "ReceiptHandleIsInvalid", "deleteMessage", { ReceiptHandle: "forged" }],
  [
    "an unknown attribute",
    "InvalidAttributeName",
    "setQueueAttributes",
    { Attributes: { DelaySeconds: "1", constructor: "" } },
  ],
  [
    "a short retention",
    "InvalidAttributeValue",
    "setQueueAttributes",
    { Attributes: { MessageRetentionPeriod: "59" } },
  ],
  ["a policy that is no JSON", "InvalidAttributeValue", "setQueueAttributes", { Attributes: { Policy: "{" } }],
  ["a missing dead-letter queue", INVALID, "setQueueAttributes", redrive("absent")],
  ["a dead-letter queue of the other kind", INVALID, "setQueueAttributes", redrive("sqs2.fifo")],
  ["51 tags", INVALID, "tagQueue", { Tags: Object.fromEntries(many(51).map((name) => [name, ""])) }],
  ["a name with a slash", INVALID, "createQueue", { QueueName: "a/b" }],
  [".fifo without FifoQueue", INVALID, "createQueue", { QueueName: "a.fifo" }],
  ["a missing queue", `${LEGACY}NonExistentQueue`, "sendMessage", { QueueUrl: "absent" }],
])("%s gets %s, and writes nothing", async (_, code, operation, input, kind = "standard") => {
  const queue = queues[kind];
  const seq = await queue.seq();
  await expect(queue.call(operation, { MessageBody: "m", ...input })).rejects.toMatchObject(sqsError(code));
  expect(await queue.seq()).toBe(seq);
  expect((await server.call("GET", "/v1/queues")).json.queues).toHaveLength(2);
});

test.each([
  ["Action=SendMessage&QueueUrl=sqs1&MessageBody=%FF", "MalformedQueryString"],
  [`Action=ListQueues${"&a=1".repeat(1000)}`, "MalformedQueryString"],
  ["Action=SendMessage&QueueUrl=sqs1&MessageBody=m&DelaySeconds=soon", INVALID],
  ["Action=SendMessage&MessageBody=m", "MissingParameter"],
  ["Action=SendMessageBatch&QueueUrl=sqs1&Entries=", `${LEGACY}EmptyBatchRequest`],
  ["Action=constructor", "InvalidAction"],
  ["", "MissingParameter"],
])("malformed form %# gets an error in XML", async (body, code) => {
  const reply = await server.send(await server.signed({ body }));
  expect(reply).toMatchObject({ status: 400, text: expect.stringContaining(`<Code>${code}</Code>`) });
});

test.each([
  ["{", "SerializationException"],
  ["[]", "SerializationException"],
  ['{"QueueUrl": "sqs1", "MessageBody": 1}', INVALID],
  ['{"QueueUrl": "sqs1", "MessageBody": "m", "MessageAttributes": []}', INVALID],
])("the JSON %s gets %s", async (body, code) => {
  const reply = await server.send(await server.signed({ headers: { "x-amz-target": "AmazonSQS.SendMessage" }, body }));
  expect([reply.status, reply.headers.get("x-amzn-query-error")]).toEqual([400, `${code};Sender`]);
});

test("XML is escaped, in messages, in attributes and in errors", async () => {
  const path = "/000000000000/sqs1";
  const [text, escaped] = ['</Body>&"\r', "&lt;/Body&gt;&amp;&quot;&#xD;"];
  const value = "MessageAttribute.1.Value";
  const attribute = {
    "MessageAttribute.1.Name": "__proto__",
    [`${value}.DataType`]: "String",
    [`${value}.StringValue`]: text,
  };
  await server.query({ Action: "SendMessage", MessageBody: text, ...attribute }, path);

  const received = await server.query({ Action: "ReceiveMessage", "MessageAttributeName.1": "All" }, path);
  expect(received.text).toContain(`<Body>${escaped}</Body>`);
  expect(received.text).toContain(
    `<MessageAttribute><Name>__proto__</Name><Value><StringValue>${escaped}</StringValue>`,
  );
  const refused = await server.query({ Action: "DeleteMessage", ReceiptHandle: `${text}\0` }, path);
  expect(refused.text).toContain(`${escaped}\ufffd`);
});
