import { runInDurableObject } from "cloudflare:test";
import { env, exports } from "cloudflare:workers";
import { expect, onTestFinished, vi } from "vitest";

const BODY = "x".repeat(100);
const caller = { name: "admin" };
const YEAR_MS = 365 * 86_400_000;

/** Traffic from within the object. The test pool makes each request slower than the last, so thousands will not do. */
function driverOf(object, storage) {
  async function run(command) {
    const reply = await object.run(command);
    expect(reply.error).toBeUndefined();
    return reply;
  }

  function send(count = 1, options = () => ({})) {
    const messages = Array.from({ length: count }, () => ({ body: BODY, ...options() }));
    return run({ type: "send", caller, messages });
  }

  const receive = (max = 1) => run({ type: "receive", caller, subscription: "default", consumer: "worker", max });

  async function cycle(count) {
    await send(count);
    await run({ type: "ack", receipts: (await receive(count)).map((message) => message.receipt) });
  }

  /** Moves the clock on, ringing the stored alarm each time it falls due, and gives how often that was. */
  async function pass(ms) {
    const end = Date.now() + ms;
    let rings = 0;
    for (let at = await storage.getAlarm(); at !== null && at <= end; at = await storage.getAlarm()) {
      vi.setSystemTime(Math.max(at, Date.now()));
      await storage.deleteAlarm();
      await object.alarm();
      rings += 1;
      expect(rings, "the alarm is in a loop").toBeLessThan(100);
    }
    vi.setSystemTime(end);
    return rings;
  }

  const checkpointSeq = () => storage.sql.exec("SELECT max(id) AS id FROM checkpoints").one().id;

  return { send, receive, cycle, pass, checkpointSeq };
}

/** A queue behind the real Worker, which need not exist. */
export function namedQueue(name = crypto.randomUUID()) {
  // A stub does not outlive an abort, so each use makes its own.
  const stub = () => env.QUEUES.getByName(name);

  async function request(method, path, json?) {
    const response = await exports.default.fetch(`https://foldq.test/v1/queues/${name}${path}`, {
      method,
      headers: { authorization: `Bearer ${env.FOLDQ_ADMIN_TOKEN}` },
      body: json && JSON.stringify(json),
    });
    return { status: response.status, body: response.status === 204 ? undefined : await response.json() };
  }

  async function call(method, path, json?) {
    const { status, body } = await request(method, path, json);
    expect(status, JSON.stringify(body?.error)).toBeLessThan(300);
    return body;
  }

  const queue = {
    request,
    call,
    inside: (look) => runInDurableObject(stub(), look),
    usage: () => stub().usage(),
    alarmAt: () => queue.inside((_, { storage }) => storage.getAlarm()),
    sql: (query) => queue.inside((_, { storage }) => storage.sql.exec(query).toArray()),
    counts: async () => (await call("GET", "")).counts,

    send: (count?, options?) => queue.drive((driver) => driver.send(count, options)),
    receive: (max?) => queue.drive((driver) => driver.receive(max)),
    cycle: (count) => queue.drive((driver) => driver.cycle(count)),
    pass: (ms) => queue.drive((driver) => driver.pass(ms)),
    drive: (script) => queue.inside((object, { storage }) => script(driverOf(object, storage))),
  };
  return queue;
}

/**
 * A new queue, for which time moves only by `pass`, so that counts do not depend on the machine's speed. The clock
 * is far ahead, and so workerd stores each alarm but rings none. The manual clock would set no alarms at all.
 */
export async function liveQueue(settings = {}) {
  vi.setSystemTime(Date.now() + YEAR_MS);
  onTestFinished(() => void vi.useRealTimers());
  const queue = namedQueue();
  await queue.call("PUT", "", settings);
  return queue;
}
