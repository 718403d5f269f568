import { Validator } from "@seriousme/openapi-schema-validator";
import { describe, expect, test } from "vitest";
import { HttpQueue, pagesOf, refusal, useServer } from "./served.ts";

const server = useServer({ manualClock: true });
const namesIn = (pages) => pages.map((page) => page.map(({ name }) => name));

const ON_A_QUEUE = [
  ["PATCH", "", {}],
  ["GET", ""],
  ["DELETE", ""],
  ["GET", "/subscriptions"],
  ["PUT", "/subscriptions/{subscription}", {}],
  ["PATCH", "/subscriptions/{subscription}", {}],
  ["GET", "/subscriptions/{subscription}"],
  ["DELETE", "/subscriptions/{subscription}"],
  ["POST", "/messages", "hello"],
  ["GET", "/messages"],
  ["POST", "/send", { messages: [{ body: "hello" }] }],
  ["POST", "/receive"],
  ...["/ack", "/nack", "/extend", "/release"].map((path) => ["POST", path, { receipts: ["r"] }]),
  ["POST", "/redrive"],
  ["POST", "/purge", { states: ["ready"] }],
  ["GET", "/events"],
];

describe("the server", () => {
  test("answers /healthz with no token", async () => {
    expect(await server.call("GET", "/healthz", undefined, { token: null })).toMatchObject({ json: { ok: true } });
  });

  test("gives a valid OpenAPI document that lists every route", async () => {
    const { json } = await server.call("GET", "/openapi.json", undefined, { token: null });
    const listed = Object.entries(json.paths).flatMap(([path, operations]) => {
      return Object.keys(operations).map((method) => `${method.toUpperCase()} ${path}`);
    });
    const onAQueue = [["PUT", ""], ...ON_A_QUEUE].map(([method, path]) => `${method} /v1/queues/{queue}${path}`);
    const others = ["GET /healthz", "GET /v1/queues", "POST /v1/keys", "GET /v1/keys", "DELETE /v1/keys/{id}"];

    expect(await new Validator().validate(json)).toEqual({ valid: true });
    expect(listed).toEqual(expect.arrayContaining([...onAQueue, ...others]));
  });

  test("documents which parameters are required, and their types", async () => {
    const { paths, components } = (await server.call("GET", "/openapi.json")).json;
    const parameters = Object.values(paths).flatMap((each) => Object.values(each).flatMap((o) => o.parameters ?? []));
    const { schema: send } = paths["/v1/queues/{queue}/send"].post.requestBody.content["application/json"];

    expect(parameters.filter((each) => each.required !== (each.in === "path"))).toEqual([]);
    expect(parameters.filter(({ schema }) => typeof schema.type !== "string")).toEqual([]);
    expect(send).toMatchObject({ required: ["messages"], properties: { messages: { type: "array", maxItems: 1000 } } });
    expect(components.schemas.QueueChanges.properties.maxReceives.type).toEqual(["integer", "null"]);
  });

  test("points the way from a wrong path or method", async () => {
    const wrongMethod = await server.call("GET", "/v1/queues/jobs/send");

    expect(await server.call("GET", "/v1/queue/jobs")).toMatchObject(refusal(404, "not_found", "/openapi.json"));
    expect(wrongMethod).toMatchObject(refusal(405, "method_not_allowed", "takes POST, not GET"));
    expect(wrongMethod.headers.get("allow")).toBe("POST");
  });
});

describe("queues", () => {
  test("PUT creates once, and PUT and PATCH change only what is given", async () => {
    const queue = new HttpQueue(server, "Orders.v2_eu-1");
    const settings = { maxReceives: 7, paused: true, ttlMs: null, backoff: { initialMs: 50, factor: 3 } };

    expect(await queue.call("PUT", "", { maxReceives: 7, ttlMs: 5, backoff: { factor: 3 } })).toMatchObject({
      status: 201,
      json: { name: queue.name, subscriptions: [{ name: "default", filters: ["#"] }], oldestReadyAgeMs: null },
    });
    expect((await queue.call("PUT", "", { paused: true })).status).toBe(200);
    expect((await queue.call("PATCH", "", { ttlMs: null, backoff: { initialMs: 50 } })).status).toBe(200);
    expect(await queue.get()).toMatchObject({ settings });
  });

  test("settings that were read can be put back, which is not an event", async () => {
    const queue = await server.queue({ breaker: { failures: 2, cooldownMs: 9 }, rules: [{ filter: "a/#", ttlMs: 1 }] });
    const before = await queue.events();

    expect((await queue.call("PUT", "", (await queue.get()).settings)).status).toBe(200);
    expect(await queue.events()).toEqual(before);
  });

  test("of many who create a queue at once, one is told that it is new", async () => {
    const replies = await Promise.all(Array.from({ length: 6 }, () => server.call("PUT", "/v1/queues/raced")));

    expect(replies.map(({ status }) => status).sort()).toEqual([200, 200, 200, 200, 200, 201]);
  });

  test.each(ON_A_QUEUE)("%s Q%s creates nothing by naming it", async (method, path, body?) => {
    const reply = await server.call(method, `/v1/queues/typo${path.replace("{subscription}", "s")}`, body);

    expect(reply).toMatchObject(refusal(404, "queue_not_found", "PUT /v1/queues/typo"));
    expect((await server.call("GET", "/v1/queues?prefix=typo")).json).toEqual({ queues: [], next: null });
  });

  test("are listed in name order, by prefix and by page", async () => {
    for (const name of ["list-c", "list-a", "list_x", "list-d", "list-b"]) await server.queue({}, name);

    expect(namesIn(await pagesOf(server, "/v1/queues?prefix=list-&limit=2", "queues"))).toEqual([
      ["list-a", "list-b"],
      ["list-c", "list-d"],
    ]);
  });

  test("one that holds messages is deleted only by force, and its successor shares nothing with it", async () => {
    const queue = await server.queue({}, "doomed");
    const [old] = await queue.send({ body: "old", dedupKey: "k" });
    const { receipt } = await queue.receive();

    expect(await queue.call("DELETE")).toMatchObject(refusal(409, "not_empty", "force=true"));
    expect((await queue.call("DELETE", "?force=true")).status).toBe(204);
    expect((await queue.call("GET")).status).toBe(404);
    expect((await server.call("GET", "/v1/queues?prefix=doomed")).json.queues).toEqual([]);

    expect((await queue.call("PUT")).status).toBe(201);
    const [fresh] = await queue.send({ body: "new", dedupKey: "k" });
    expect(await queue.receive()).toMatchObject({ body: "new" });
    expect(fresh.id).not.toBe(old.id);
    expect(await queue.call("POST", "/ack", { receipts: [receipt] })).toMatchObject(refusal(409, "invalid_receipt"));
  });
});

describe("subscriptions", () => {
  test("override the queue's settings until they inherit them again", async () => {
    const queue = await server.queue({ maxReceives: 9 });
    const path = "/subscriptions/audit";

    expect(await queue.call("PATCH", path, {})).toMatchObject(refusal(404, "subscription_not_found", "audit"));
    expect(await queue.call("PUT", path, { filter: "a/#", maxReceives: null })).toMatchObject({
      status: 201,
      json: { filters: ["a/#"], settings: { maxReceives: null } },
    });
    expect((await queue.call("PUT", path, { filters: ["a/+", "b"] })).status).toBe(200);
    expect((await queue.call("PATCH", path, { inherit: ["maxReceives"] })).status).toBe(200);
    expect(await queue.get(path)).toMatchObject({ filters: ["a/+", "b"], settings: { maxReceives: 9 } });
  });

  test("are listed by page", async () => {
    const queue = await server.queue();
    for (const name of ["z", "a"]) await queue.subscribe(name);

    expect(namesIn(await queue.pages("subscriptions", "limit=2"))).toEqual([["a", "default"], ["z"]]);
  });

  test("one with a backlog is deleted only by force, and then sends are unrouted", async () => {
    const queue = await server.queue();
    await queue.send("held");

    expect(await queue.call("DELETE", "/subscriptions/default")).toMatchObject(refusal(409, "not_empty"));
    expect((await queue.call("DELETE", "/subscriptions/default?force=true")).status).toBe(204);
    expect(await queue.call("POST", "/receive")).toMatchObject(refusal(404, "subscription_not_found"));
    expect(await queue.send("nowhere")).toMatchObject([{ deliveries: 0 }]);
    expect(await queue.counts()).toMatchObject({ ready: 0, purged: 1, unrouted: 1 });
  });

  test("may bear names that JavaScript objects also have", async () => {
    const queue = await server.queue({}, "__proto__");
    for (const name of ["__proto__", "constructor"]) await queue.subscribe(name);
    await queue.send("m");
    const { bySubscription } = await queue.post("/purge", { subscription: "*", states: ["ready"] });

    expect(Object.entries(bySubscription).sort()).toEqual([
      ["__proto__", 1],
      ["constructor", 1],
      ["default", 1],
    ]);
  });
});
