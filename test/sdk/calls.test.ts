import { expect, test } from "vitest";
import WebSocket from "ws";
import { Foldq } from "../../client/sdk/index.ts";
import { all, gate, givenServer, range } from "./given.ts";

const given = givenServer({ manualClock: true });
const names = async (list) => (await all(list)).map(({ name }) => name);

test("queues, subscriptions and keys are made, listed across pages, and removed", async () => {
  const { admin } = await given.queue();
  for (const name of ["p-a", "p-b", "p-c"]) await admin.queue(name).create();
  const queue = admin.queue("p-a");
  const audit = queue.subscription("audit");
  await audit.create({ filter: "a/+/#" });
  await audit.configure({ maxReceives: 9 });
  await queue.send(1, { topic: "a/b" });
  const key = await admin.keys.create({ name: "reader", queues: ["*"], actions: ["read"] });

  expect(await names(admin.queues({ prefix: "p-", limit: 2 }))).toEqual(["p-a", "p-b", "p-c"]);
  expect(await names(queue.subscriptions({ limit: 1 }))).toEqual(["audit", "default"]);
  expect(await audit.describe()).toMatchObject({ filters: ["a/+/#"], overrides: { maxReceives: 9 } });
  expect(await all(queue.messages({ subscription: "*", filter: "+/#", state: ["ready", "dead"] }))).toHaveLength(2);
  expect(await names(admin.keys.list())).toEqual(["reader"]);
  await expect(audit.delete()).rejects.toMatchObject({ code: "not_empty", status: 409 });

  await audit.delete({ force: true });
  await admin.keys.revoke(key.id);
  expect(await queue.purge({ states: ["ready"] })).toMatchObject({ count: 1 });
  await queue.delete();
  expect(await names(admin.queues({ prefix: "p-" }))).toEqual(["p-b", "p-c"]);
  expect(await names(admin.keys.list())).toEqual([]);
});

test.each(["", ".", "..", undefined])("the name %j, which a URL would drop, is refused", async (name) => {
  const { admin, jobs } = await given.queue();

  expect(() => jobs.subscription(name)).toThrow("cannot be a subscription's name");
  expect(() => admin.queue(name)).toThrow("cannot be a queue's name");
});

test("a missing token, a bad URL and some other server are each named", async () => {
  const { url, token } = given.server;
  const page = async () => new Response("<html>Welcome</html>");

  expect(() => new Foldq({ url, token: undefined })).toThrow("token is missing");
  expect(() => new Foldq({ url: "localhost:8787", token })).toThrow("must start with http://");
  await expect(new Foldq({ url, token, fetch: page }).queue("q").send(1)).rejects.toMatchObject({ code: "bad_reply" });
});

test("acks are batched, and each receipt has its own result", async () => {
  const { jobs, calls } = await given.queue();
  await Promise.all(range(3).map((n) => jobs.send(n)));
  const [a, b, c] = await jobs.receive({ max: 3, consumer: "me" });

  const results = await Promise.all([jobs.ack([a.receipt, "nonsense"]), jobs.ack(b.receipt)]);

  expect(results.flat().map(({ ok }) => ok)).toEqual([true, false, true]);
  expect(calls("ack")).toHaveLength(1);
  expect(await jobs.release([c.receipt])).toEqual([{ ok: true }]);
  expect(await jobs.extend([c.receipt])).toMatchObject([{ ok: false, error: { code: "lease_expired" } }]);
  expect(await names(jobs.consumers())).toEqual(["me"]);
});

test("a call that must not happen twice is not retried", async () => {
  const { jobs, calls } = await given.queue(undefined, { meddle: () => Promise.reject(new Error("reset")) });

  await expect(jobs.purge({ states: ["ready"] })).rejects.toMatchObject({ code: "unreachable" });
  expect(calls("purge")).toHaveLength(1);
});

async function waitingReceive() {
  const waiting = gate();
  const made = await given.queue(undefined, { meddle: (_call, pass) => pass().finally(waiting.open) });
  const controller = new AbortController();
  const receiving = made.jobs.receive({ waitMs: 30_000, signal: controller.signal });
  await waiting;
  return { ...made, controller, receiving };
}

test("an error in a long poll's body is thrown", async () => {
  const { direct, receiving } = await waitingReceive();

  await Promise.all([expect(receiving).rejects.toMatchObject({ code: "queue_not_found" }), direct.delete()]);
});

test("an aborted long poll gives nothing, and takes nothing later", async () => {
  const { direct, controller, receiving } = await waitingReceive();

  controller.abort();

  expect(await receiving).toEqual([]);
  await direct.send(1);
  expect(await direct.receive({ waitMs: 30_000 })).toMatchObject([{ receives: 1 }]);
});

test.each([0, 3, 777])("after %i messages, a tail gives only what is new", async (count) => {
  const atEnd = gate();
  const { jobs, direct } = await given.queue(undefined, {
    WebSocket: class extends WebSocket {
      constructor(url) {
        super(url);
        this.once("message", atEnd.open);
      }
    },
  });
  await Promise.all(range(count).map((n) => direct.send(n)));
  const tail = jobs.tail();
  const first = tail.next();
  await atEnd;

  const { id } = await direct.send("new");

  expect((await first).value).toMatchObject({ type: "sent", messageId: id });
  await tail.return();
});

test("a tail with no socket polls, resumes after a given event, and ends on its signal", async () => {
  const { jobs } = await given.queue();
  const { seq } = (await all(jobs.events())).at(-1);
  await jobs.send(1);
  const controller = new AbortController();
  const types = [];

  for await (const { type } of jobs.tail({ after: seq, signal: controller.signal })) {
    types.push(type);
    if (type === "sent") await jobs.receive();
    else controller.abort();
  }

  expect(types).toEqual(["sent", "received"]);
});
