import { once } from "node:events";
import { request } from "node:http";
import { text } from "node:stream/consumers";
import { afterEach, beforeAll, describe, expect, test } from "vitest";
import { many, refusal, useServer } from "./served.ts";

const server = useServer({ manualClock: true });
const MIB = 1024 * 1024;

let queue = null;
let lease = null;
let before = null;
const everything = () => {
  const paths = [queue.path, `${queue.path}/events`, "/v1/queues", "/v1/keys"];
  return Promise.all(paths.map(async (path) => (await server.call("GET", path)).json));
};

beforeAll(async () => {
  queue = await server.queue({}, "jobs");
  await queue.send("leased", "ready");
  lease = await queue.receive();
  before = await everything();
});

afterEach(async () => {
  const expected = before;
  before = await everything();
  expect(before, "A refused call wrote something").toEqual(expected);
});

/** After a good message, which must not be stored either. */
const send = (fields) => ["POST Q/send", { messages: [{ body: "good" }, { body: "m", ...fields }] }];
const key = (fields) => ["POST /v1/keys", { name: "app", queues: ["*"], actions: ["send"], ...fields }];

test.each([
  ["not valid JSON", "POST Q/send", '{"messages":[{"body":"cut'],
  ["not valid JSON", "POST Q/send", "{messages:[{body:hello}]}"],
  ["not valid JSON", "POST Q/receive", "max=10"],
  ["Save it as UTF-8", "POST Q/send", Buffer.from('{"messages":[{"body":"é"}]}', "latin1")],
  ["Save it as UTF-8", "POST Q/receive", Buffer.from("\ufeff{}", "utf16le")],
  ["Save it as UTF-8", "POST Q/receive", Buffer.from("{}", "utf16le")],
  ["nested more than 128 deep", "POST Q/send", "[".repeat(MIB)],
  ["The request must be a JSON object", "POST Q/send", "[]"],
  ["The request must be a JSON object", "PATCH Q", "null"],
  ["messages is required", "POST Q/send", ""],
  ["messages must be a list of 1 to 1000", "POST Q/send", { messages: [] }],
  ["messages must be a list of 1 to 1000", "POST Q/send", { messages: many(1001).map((body) => ({ body })) }],
  ["messages[0] must be a JSON object", "POST Q/send", { messages: ["hello"] }],
  ["body is not a field. Use one of: messages", "POST Q/send", { body: "hello" }],
  ["messages[1].delay is not a field. Did you mean delayMs?", ...send({ delay: 5 })],
  ["messages[1].priority must be a whole number from 0 to 9", ...send({ priority: 10 })],
  ["messages[1].priority must be a whole number from 0 to 9, without quotes", ...send({ priority: "5" })],
  ["messages[1].delayMs must be a whole number from 0 to", ...send({ delayMs: -1 })],
  ["messages[1].delayMs must be a whole number from 0 to", ...send({ delayMs: 1.5 })],
  ["messages[1].ttlMs must be a whole number from 1 to", ...send({ ttlMs: 1e300 })],
  ["messages[1].groupKey must be text of 1 to 256 bytes", ...send({ groupKey: 7 })],
  ["messages[1].dedupKey must be text of 1 to 256 bytes", ...send({ dedupKey: "é".repeat(129) })],
  ["messages[1].topic must be text of 1 to 1024 bytes, with no + or #", ...send({ topic: "a/#" })],
  ["messages[1].topic must be", ...send({ topic: "a\0b" })],
  ["messages[1].headers.n must be a string", ...send({ headers: { n: 1 } })],
  ["messages[1].headers must be an object", ...send({ headers: ["a"] })],
  [`messages[1].headers."" is not a header's name`, ...send({ headers: { "": "v" } })],
  ["messages[1] needs either body or bodyBase64", ...send({ body: undefined })],
  ["messages[1] needs either body or bodyBase64", ...send({ bodyBase64: "" })],
  ["messages[1].bodyBase64 must be base64", ...send({ body: undefined, bodyBase64: "not base64" })],
  ["lone surrogate", ...send({ body: "\ud83d" })],
  ["max must be a whole number from 1 to 1000", "POST Q/receive", '{"max":1e999}'],
  ["waitMs must be a whole number from 0 to 30000", "POST Q/receive", { waitMs: 30_001 }],
  ['"max " is not a field. Did you mean max?', "POST Q/receive", { "max ": 5 }],
  ["__proto__ is not a field", "POST Q/receive", '{"__proto__":{"max":5}}'],
  ["max goes in the JSON body", "POST Q/receive?max=5"],
  ["receipt is not a field. Did you mean receipts?", "POST Q/ack", { receipt: "r" }],
  ["receipts[0] must be a string", "POST Q/nack", { receipts: [null] }],
  ["states is required", "POST Q/purge", {}],
  ["states[0] must be one of: delayed, ready, leased, dead", "POST Q/purge", { states: ["acked"] }],
  ["dryRun must be true or false", "POST Q/purge", { states: ["ready"], dryRun: "yes" }],
  ["dryRun goes in the JSON body", "POST Q/purge?dryRun=true", { states: ["ready"] }],
  ["ids must be a list of 1", "POST Q/purge", { states: ["ready"], ids: [] }],
  ["subscription differs", "POST Q/purge?subscription=other", { states: ["ready"], subscription: "default" }],
  ["force goes in the query", "DELETE Q", { force: true }],
  ["force must be true or false", "DELETE Q?force=yes"],
  ["Did you mean visibilityTimeoutMs?", "PUT /v1/queues/new", { visibility_timeout: 30 }],
  ["maxReceives must be a whole number from 1 to 1000, or null for no limit", "PATCH Q", { maxReceives: 0 }],
  ["or null for no limit", "PATCH Q", { maxDepth: -1 }],
  ["or null for none", "PATCH Q", { ttlMs: 0 }],
  ["a JSON object: {failures, cooldownMs}, or null for none", "PATCH Q", { breaker: false }],
  ["or null for none", "PATCH Q", { deadLetterQueue: "" }],
  ["or null to keep them", "PATCH Q", { deadRetentionMs: "never" }],
  ["breaker.failure is not a field. Did you mean failures?", "PATCH Q", { breaker: { failure: 1 } }],
  ["backoff.jitter must be a number from 0 to 1", "PATCH Q", { backoff: { jitter: 2 } }],
  ["overflow must be one of: reject, drop-lowest, drop-oldest", "PATCH Q", { overflow: "drop" }],
  ["deadLetterQueue must be another queue", "PUT /v1/queues/new", { deadLetterQueue: "new" }],
  ["queue must be 1 to 80 of", "PUT /v1/queues/.hidden"],
  ["queue must be 1 to 80 of", "PUT /v1/queues/a%2Fb"],
  ["queue must be 1 to 80 of", `PUT /v1/queues/${"n".repeat(81)}`],
  ["filter must be a topic filter", "PUT Q/subscriptions/s", { filter: "a/#/b" }],
  ["filter or filters, not both", "PUT Q/subscriptions/s", { filter: "a", filters: ["b"] }],
  ["delay is not a query parameter. Did you mean delayMs?", "POST Q/messages?delay=5", "m"],
  ["delayMs must be a whole number", "POST Q/messages?delayMs=5s", "m"],
  ["topic is given more than once", "POST Q/messages?topic=a&topic=b", "m"],
  ["Write % itself as %25", "POST Q/messages?dedupKey=caf%E9", "m"],
  ["header[0] must be name=value", "POST Q/messages?header=a:b", "m"],
  ["__proto__ is not a query parameter", "GET Q/messages?__proto__=1"],
  ["limit must be a whole number from 1 to 1000", "GET Q/messages?limit=0"],
  ["after must be the `next` of the page before", "GET Q/messages?after=2"],
  ["after must be", "GET Q/events?after=-1"],
  ["write + as %2B", "GET Q/messages?filter=sensors/+/room1"],
  ["fromAt must be a time in epoch milliseconds", "GET Q/events?fromAt=2026-01-01"],
  ["type[0] must be one of: sent,", "GET Q/events?type=send"],
  ["queues[0] must be", ...key({ queues: ["*-eu"] })],
  ["actions[0] must be one of: send, consume, read, admin", ...key({ actions: ["write"] })],
  ["topics must be a list of 1", ...key({ topics: [] })],
  ["advanceMs must be a whole number from 0", "POST /v1/clock", { advanceMs: -1 }],
])("400, %s: %s", async (words, call, body?) => {
  const [method, path] = call.replace(" Q", ` ${queue.path}`).split(" ");
  const reply = await server.call(method, path, body);

  expect(reply).toMatchObject(refusal(400, "invalid_request", words));
});

test("an error does not repeat a huge input", async () => {
  const { status, text } = await queue.call("POST", "/receive", { ["x".repeat(MIB)]: 1 });

  expect(status).toBe(400);
  expect(text.length).toBeLessThan(400);
});

test.each(["ack", "nack", "extend", "release"])("%s refuses a forged receipt", async (verb) => {
  const { id, receipt } = lease;
  const altered = [...receipt].map((c, i) => receipt.slice(0, i) + (c === "1" ? "2" : "1") + receipt.slice(i + 1));
  const receipts = ["", id, `${receipt} `, `r${"\ud83d".repeat(receipt.length - 1)}`, "r".repeat(MIB), ...altered];
  const reply = await queue.call("POST", `/${verb}`, { receipts });

  expect(reply).toMatchObject(refusal(409, "invalid_receipt"));
  expect(reply.json.results.map(({ error }) => error.code)).toEqual(receipts.map(() => "invalid_receipt"));
});

describe("413", () => {
  /** Writes `bytes` of a body and never ends it, so that only a server which does not wait for the rest can answer. */
  async function postUnfinished(path, headers, bytes) {
    const authorization = `Bearer ${server.token()}`;
    const sending = request(server.origin() + queue.path + path, {
      method: "POST",
      agent: false,
      headers: { authorization, ...headers },
    });
    sending.write(Buffer.alloc(bytes, " "));
    const [response] = await once(sending, "response");
    const json = JSON.parse(await text(response));
    sending.destroy();
    return { status: response.statusCode, json };
  }

  test.each([
    ["/messages", MIB + 1, "1048576 bytes. Store a large body elsewhere"],
    ["/send", 4 * MIB + 1, "4194304 bytes. Send fewer"],
  ])("for %s with %i bytes, whole or chunked", async (path, bytes, words) => {
    const tooLarge = refusal(413, "too_large", words);

    expect(await queue.call("POST", path, Buffer.alloc(bytes, " "))).toMatchObject(tooLarge);
    expect(await postUnfinished(path, { "transfer-encoding": "chunked" }, bytes)).toMatchObject(tooLarge);
  });

  test("for a huge declared length, without waiting for the body", async () => {
    const reply = await postUnfinished("/send", { "content-length": 10 ** 12 }, 10);

    expect(reply).toMatchObject(refusal(413, "too_large"));
  });

  test("reaches a client that writes all of 20 MiB before it reads", async () => {
    expect(await queue.call("POST", "/messages", Buffer.alloc(20 * MIB))).toMatchObject(refusal(413, "too_large"));
  });

  test("for JSON that would swell in memory", async () => {
    const reply = await queue.call("POST", "/send", `{"messages":[{"body":[${"{},".repeat(MIB)}{}]}]}`);

    expect(reply).toMatchObject(refusal(413, "too_large", "objects and arrays"));
  });
});
