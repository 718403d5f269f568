import { EventEmitter, once } from "node:events";
import { expect, onTestFinished, test } from "vitest";
import { createQueue, receiptsOf } from "../http/served.ts";
import { spawnServer } from "../support/server.ts";

const KILLS = 5;
const CLIENTS = 4;
const ACKS_BETWEEN_KILLS = 600;
const MOST_CALLS_PER_CLIENT = 2000;
const LEASE_MS = 1500;

async function givenServer() {
  const server = await spawnServer();
  onTestFinished(server.stop);
  return server;
}

/** What clients were told, which is all that the server can be held to. */
class Ledger extends EventEmitter {
  batches = [];
  /** Bodies by id. */
  sent = new Map();
  received = new Map();
  acked = new Set();
  cameBack = [];
  cutOff = 0;

  async send(queue) {
    const number = this.batches.length;
    const bodies = Array.from({ length: 1 + (number % 20) }, (_, i) => `${number}/${i} ${"é".repeat(number % 200)}`);
    this.batches.push(bodies);
    for (const [i, { id }] of (await queue.send(...bodies)).entries()) this.sent.set(id, bodies[i]);
  }

  async work(queue, max) {
    // Only an ack confirmed before the receive began is sure to have come first.
    const ackedBefore = this.acked.size;
    const leases = await queue.receiveAll({ max, waitMs: 100 });
    for (const { id, body } of leases) {
      if (this.acked.has(id) && [...this.acked].indexOf(id) < ackedBefore) this.cameBack.push(id);
      this.received.set(id, body);
    }
    if (leases.length === 0) return;
    const { json } = await queue.call("POST", "/ack", { receipts: receiptsOf(leases) });
    for (const [i, { ok }] of json.results.entries()) if (ok) this.acked.add(leases[i].id);
    this.emit("acked");
  }
}

async function killUnderLoad(server, queue, ledger) {
  let isKilled = false;
  const repeat = async (act) => {
    for (let calls = 0; calls < MOST_CALLS_PER_CLIENT && !isKilled; calls++) {
      await act().catch((error) => {
        if (!isKilled) throw error;
        ledger.cutOff += 1;
      });
    }
  };
  const clients = Array.from({ length: CLIENTS }, () => [() => ledger.send(queue), () => ledger.work(queue, 15)]);
  const load = Promise.all(clients.flat().map(repeat));
  const goal = ledger.acked.size + ACKS_BETWEEN_KILLS;
  const ranOut = load.then(() => "ran out");
  try {
    while (ledger.acked.size < goal) expect(await Promise.race([once(ledger, "acked"), ranOut])).not.toBe("ran out");
  } finally {
    isKilled = true;
    await server.kill("SIGKILL");
  }
  await load;
}

test("after SIGKILLs under load, no confirmed send is lost and no confirmed ack comes back", async ({ annotate }) => {
  const server = await givenServer();
  const queue = await createQueue(server, "jobs", { visibilityTimeoutMs: LEASE_MS, maxReceives: null });
  const ledger = new Ledger();
  for (let kills = 0; kills < KILLS; kills++) {
    await killUnderLoad(server, queue, ledger);
    await server.restart();
  }
  let counts = await queue.counts();
  for (; counts.ready + counts.leased > 0; counts = await queue.counts()) await ledger.work(queue, 1000);

  const { batches, sent, received, acked, cameBack, cutOff } = ledger;
  const arrived = new Set(received.values());
  const isTorn = (bodies) => bodies.some((body) => arrived.has(body) !== arrived.has(bodies[0]));
  const ackEvents = (await queue.events("type=acked")).map(({ messageId }) => messageId);
  const total = received.size;

  expect(cutOff).toBeGreaterThanOrEqual(KILLS);
  expect([...sent].filter(([id, body]) => received.get(id) !== body)).toEqual([]);
  expect(cameBack).toEqual([]);
  expect(batches.filter(isTorn)).toEqual([]);
  expect(arrived.size).toBe(total);
  expect(ackEvents.sort()).toEqual([...received.keys()].sort());
  expect(counts).toMatchObject({ sent: total, deliveries: total, acked: total, delayed: 0, dead: 0 });
  await annotate(
    `${KILLS} kills cut off ${cutOff} calls. ${sent.size} sends and ${acked.size} acks were confirmed, of ${total} stored.`,
  );
});

test("an alarm outlives a SIGKILL, and rings with no request to its queue", async () => {
  const server = await givenServer();
  const target = await createQueue(server, "target");
  const source = await createQueue(server, "source", { deadLetterQueue: "target", maxReceives: 1 });
  await source.send("m");
  const { id, leaseExpiresAt } = await source.receive({ visibilityTimeoutMs: LEASE_MS });
  await server.restart();

  expect(await target.receive({ waitMs: 30_000 })).toMatchObject({ id, origin: { deadAt: leaseExpiresAt } });
});

test("dead letters that were on their way at a SIGKILL each arrive once", async ({ annotate }) => {
  const server = await givenServer();
  const target = await createQueue(server, "target");
  const source = await createQueue(server, "source", { deadLetterQueue: "target" });
  const messages = Array.from({ length: 1000 }, () => ({ body: "m", ttlMs: 300 }));
  const sent = (await Promise.all([1, 2, 3].map(() => source.send(...messages)))).flat();
  await target.receive({ waitMs: 30_000 });
  await server.kill("SIGKILL");
  const killedAt = Date.now();
  await server.restart();

  await expect.poll(async () => (await source.counts()).forwarded, { timeout: 60_000 }).toBe(3000);
  const arrived = await target.messages();
  expect(arrived.map(({ id }) => id).sort()).toEqual(sent.map(({ id }) => id).sort());
  await annotate(`${arrived.filter(({ sentAt }) => sentAt > killedAt).length} of 3000 arrived after the kill.`);
});
