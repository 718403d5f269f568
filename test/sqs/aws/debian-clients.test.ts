import { execFile } from "node:child_process";
import { join } from "node:path";
import { promisify } from "node:util";
import mqtt from "mqtt";
import { expect, test } from "vitest";
import { useSqs } from "../served.ts";

const server = useSqs({ manualClock: true });

/** By full path and with an environment of its own, so that no other build, profile or proxy is picked up. */
async function run(program, args) {
  const env = {
    AWS_ACCESS_KEY_ID: "admin",
    AWS_SECRET_ACCESS_KEY: server.token(),
    AWS_DEFAULT_REGION: "eu-west-2",
    AWS_EC2_METADATA_DISABLED: "true",
    AWS_CONFIG_FILE: "/dev/null",
    AWS_SHARED_CREDENTIALS_FILE: "/dev/null",
    AWS_PAGER: "",
    LC_ALL: "C.UTF-8",
  };
  const { stdout } = await promisify(execFile)(program, args, { env });
  return stdout.trim() ? JSON.parse(stdout) : undefined;
}

const aws = (command, input) => {
  return run("/usr/bin/aws", [
    "--endpoint-url",
    server.origin(),
    "sqs",
    command,
    "--cli-input-json",
    JSON.stringify(input),
  ]);
};

const boto3 = (...calls) => {
  return run("/usr/bin/python3", [
    join(import.meta.dirname, "boto3_client.py"),
    server.origin(),
    JSON.stringify(calls),
  ]);
};

test("the aws command makes, works and deletes a queue", async () => {
  const { QueueUrl } = await aws("create-queue", {
    QueueName: "cli",
    Attributes: { VisibilityTimeout: "5" },
    tags: { a: "<&>" },
  });
  const Body = '<a b="é">&amp;\r\n😀';
  const MessageAttributes = {
    n: { DataType: "Number", StringValue: "1" },
    b: { DataType: "Binary", BinaryValue: "/wA=" },
  };
  const Entries = [
    { Id: "good", MessageBody: Body, MessageAttributes },
    { Id: "bad", MessageBody: "\x01" },
  ];
  const { Successful, Failed } = await aws("send-message-batch", { QueueUrl, Entries });
  expect(Failed).toMatchObject([{ Id: "bad", Code: "InvalidMessageContents", SenderFault: true }]);

  const { Messages } = await aws("receive-message", {
    QueueUrl,
    MessageAttributeNames: ["All"],
    AttributeNames: ["All"],
  });
  const [{ MessageId, MD5OfMessageAttributes }] = Successful;
  expect(Messages).toMatchObject([
    { MessageId, Body, MessageAttributes, MD5OfMessageAttributes, Attributes: { SenderId: "admin" } },
  ]);
  await aws("delete-message", { QueueUrl, ReceiptHandle: Messages[0].ReceiptHandle });
  const { settings, counts } = (await server.call("GET", "/v1/queues/cli")).json;
  expect([settings, counts]).toMatchObject([{ visibilityTimeoutMs: 5000, tags: { a: "<&>" } }, { acked: 1 }]);

  await aws("delete-queue", { QueueUrl });
  await expect(aws("get-queue-url", { QueueName: "cli" })).rejects.toThrow("AWS.SimpleQueueService.NonExistentQueue");
});

test("a reading published over MQTT is received by boto3", async () => {
  const { name, QueueUrl } = await server.sqsQueue();
  const url = `${server.origin().replace("http", "ws")}/v1/queues/${name}/mqtt`;
  const device = await mqtt.connectAsync(url, { username: "device", password: server.token(), reconnectPeriod: 0 });
  await device.publishAsync("sensors/temperature/room1", "21.5", { qos: 1 });
  await device.endAsync();

  const [{ Messages }] = await boto3(["receive_message", { QueueUrl, MessageAttributeNames: ["All"] }]);
  const MessageAttributes = { "foldq.topic": { StringValue: "sensors/temperature/room1" } };
  expect(Messages).toMatchObject([{ Body: "21.5", MessageAttributes }]);
});

test("boto3 reads lists, maps and a long poll that ends with nothing, all in XML", async () => {
  const { name, QueueUrl } = await server.sqsQueue();
  const results = await boto3(
    ["receive_message", { QueueUrl, WaitTimeSeconds: 1 }],
    ["tag_queue", { QueueUrl, Tags: { a: "1", b: "2" } }],
    ["untag_queue", { QueueUrl, TagKeys: ["a"] }],
    ["list_queue_tags", { QueueUrl }],
    ["list_queues", { QueueNamePrefix: name }],
    ["add_permission", { QueueUrl, Label: "l", AWSAccountIds: ["123456789012"], Actions: ["SendMessage"] }],
    ["get_queue_attributes", { QueueUrl, AttributeNames: ["Policy"] }],
  );
  expect(results[0]).not.toHaveProperty("Messages");
  expect(results[0].ResponseMetadata.HTTPHeaders["content-type"]).toBe("text/xml");
  expect(results[3].Tags).toEqual({ b: "2" });
  expect(results[4].QueueUrls).toEqual([QueueUrl]);
  expect(results[6].Attributes).toEqual({ Policy: expect.stringContaining("123456789012") });
});
