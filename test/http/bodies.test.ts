import { randomBytes } from "node:crypto";
import { expect, test } from "vitest";
import { receiptsOf, refusal, useServer } from "./served.ts";

const server = useServer();
const MIB = 1024 * 1024;

const base64Of = ({ body, bodyBase64 }) => bodyBase64 ?? Buffer.from(body).toString("base64");

test.each([
  ["every byte value", Buffer.from(Array.from({ length: 256 }, (_, i) => i)), "bodyBase64"],
  ["emoji", Buffer.from("👩‍👩‍👧 é e\u0301 \u2028"), "body"],
  ["CRLF and outer spaces", Buffer.from(" a\r\nb\r\n\r\n\t"), "body"],
  ["a byte-order mark", Buffer.from("\ufeff{}"), "body"],
  ["NUL", Buffer.from("\0a\0"), "body"],
  ["nothing", Buffer.alloc(0), "body"],
  ["half an emoji", Buffer.from("😀").subarray(0, 3), "bodyBase64"],
  ["an encoded surrogate", Buffer.from([0xed, 0xa0, 0x80]), "bodyBase64"],
  ["1 MiB of noise", randomBytes(MIB), "bodyBase64"],
  ["1 MiB of emoji", Buffer.from("😀".repeat(MIB / 4)), "body"],
])("a body of %s comes back byte for byte, however it was sent", async (_, bytes, field) => {
  const queue = await server.queue();
  const bodyBase64 = bytes.toString("base64");
  await queue.call("POST", "/messages", bytes, { headers: { "content-type": "application/x-thing" } });
  await queue.send({ bodyBase64 });
  await queue.send(field === "body" ? { body: bytes.toString() } : { bodyBase64 });
  const back = [...(await queue.messages()), await queue.receive(), await queue.receive(), await queue.receive()];

  expect(back.map((each) => field in each && base64Of(each) === bodyBase64)).toEqual(Array(6).fill(true));
});

test.each([
  '{"id":12345678901234567890,"price":1.10,"tiny":1e-400,"huge":1E+400,"zero":-0}',
  "9007199254740993",
  "[0.1000000000000000055511151231257827,100000000000000000000000]",
  '{"__proto__":{"a":1},"toJSON":2.0,"rawJSON":"1","error":null}',
  "null",
  "false",
])("the JSON body %s keeps every digit", async (json) => {
  const queue = await server.queue();
  await queue.post("/send", `{"messages":[{"body":"first"},{"priority":1.0,"body":${json}}]}`);

  expect(await queue.receive()).toMatchObject({ body: json, contentType: "application/json", priority: 1 });
});

test.each([
  ["a form's content type", '{"messages":[{"body":"a+b%20&c"}]}', "application/x-www-form-urlencoded"],
  ["a byte-order mark and CRLF", '\ufeff{\r\n"messages":[{"body":"a+b%20&c"}]}\r\n', "application/json"],
])("JSON is read with %s", async (_, json, type) => {
  const queue = await server.queue();
  await queue.call("POST", "/send", json, { headers: { "content-type": type } });

  expect(await queue.receive()).toMatchObject({ body: "a+b%20&c" });
});

test("headers that a map cannot hold come back as a list too", async () => {
  const queue = await server.queue();
  const headerList = [
    { name: "a", value: "1" },
    { name: "a", value: "", type: "String" },
    { name: "b", valueBase64: "/wA=" },
  ];
  await queue.send({ body: "", headerList }, { body: "", headers: { é: "😀\r\n" } });
  const [listed, mapped] = await queue.receiveAll();

  expect(listed.headerList).toEqual(headerList);
  expect(mapped.headers).toEqual({ é: "😀\r\n" });
  expect(mapped).not.toHaveProperty("headerList");
});

test("a reply is bounded in bytes, and leases only what it carries", async () => {
  const queue = await server.queue();
  for (let i = 0; i < 6; i++) await queue.post("/messages", "x".repeat(MIB));
  const pages = await queue.pages("messages", "");
  const received = await queue.receiveAll();

  expect(pages.length).toBeGreaterThan(1);
  expect(pages.flat().length).toBe(6);
  expect(receiptsOf(received).length).toBeLessThanOrEqual(4);
  expect(await queue.counts()).toMatchObject({ leased: received.length, ready: 6 - received.length });
});

test("one message over maxMessageBytes refuses its whole batch", async () => {
  const queue = await server.queue({ maxMessageBytes: 4 });
  const reply = await queue.call("POST", "/send", { messages: [{ body: "😀" }, { body: "😀!" }] });

  expect(reply).toMatchObject(refusal(413, "too_large", "messages[1] is 5 bytes"));
  expect(await queue.counts()).toMatchObject({ sent: 0 });
});
