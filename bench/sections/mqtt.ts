import { EventEmitter, once } from "node:events";
import { BODY, type Lane, ROUNDS, secondsFor, takeTurns } from "../load.ts";
import { Device, keepPublishing } from "../mqtt/device.ts";
import type { Broker } from "../mqtt/link.ts";
import { atLeast, formatted } from "../report.ts";
import { BenchError, type Run, type Section } from "../run.ts";
import { Foldq, type Queue } from "../systems/foldq.ts";
import { startMosquitto } from "../systems/mosquitto.ts";

const PUBLISHERS = 64;

/** Mosquitto rewrites all that it holds on each save, so the ratio depends on the backlog, and two are measured. */
const BACKLOG = 10 * PUBLISHERS;
const LONG_BACKLOG = 20_000;

/** With the emptying, which is not timed. */
const ROUND_MS = 1700;

const EMPTIED_WITHIN_MS = 10_000;

export const mqtt: Section = {
  name: "mqtt",
  method: `${PUBLISHERS} sockets publish ${BODY.length} bytes at QoS 1, each waiting for its PUBACK, for one stored subscriber that is offline.
At a backlog of ${BACKLOG} the clock stops, and the subscriber comes back and must get every message.
Then the subscriber stays away while ${formatted(LONG_BACKLOG)} pile up, in a new Mosquitto and a new queue for each round.
Foldq is on WebSocket with a token, and fsyncs before a PUBACK. Mosquitto is on plain TCP with no login, and saves after it.
The median of ${ROUNDS} rounds, taken in turn after a warm-up.`,

  async measure(run) {
    const saver = await startMosquitto(run, { isSaving: true });
    const forgetter = await startMosquitto(run, { isSaving: false });
    const server = await Foldq.start(run);
    const queue = await queueForOneSession(server, "mqtt");
    const [foldq, saving, unsaved] = await takeTurns(
      await laneOf(run, queue.asBroker("Foldq")),
      await laneOf(run, saver),
      await laneOf(run, forgetter),
    );
    let piles = 0;
    const [foldqPiling, savingPiling] = await takeTurns(
      {
        name: "Foldq, piling up",
        round: async () => pileUpInFoldq(run, await queueForOneSession(server, `pile-${++piles}`)),
      },
      { name: "Mosquitto saving, piling up", round: () => pileUpInMosquitto(run) },
    );
    return [
      foldq,
      saving,
      unsaved,
      { name: "Foldq to Mosquitto saving", value: foldq.value / saving.value, unit: "x", target: atLeast(2.5) },
      { name: "Foldq to Mosquitto with no persistence", value: foldq.value / unsaved.value, unit: "x" },
      foldqPiling,
      savingPiling,
      {
        name: "Foldq to Mosquitto saving, piling up",
        value: foldqPiling.value / savingPiling.value,
        unit: "x",
        target: atLeast(2.5),
      },
    ];
  },
};

async function queueForOneSession(server: Foldq, name: string): Promise<Queue> {
  const queue = await server.createQueue(name, { maxInFlight: BACKLOG });
  // Or Foldq would keep each message for two subscriptions.
  await queue.call("DELETE", "/subscriptions/default");
  return queue;
}

async function connectPublishers(run: Run, broker: Broker): Promise<Device[]> {
  const publishers = Array.from({ length: PUBLISHERS }, (_, i) => new Device(broker, `device-${i}`));
  for (const device of publishers) run.defer(() => device.drop());
  await Promise.all(publishers.map((device) => device.connect()));
  return publishers;
}

async function pileUp(run: Run, broker: Broker): Promise<number> {
  const publishers = await connectPublishers(run, broker);
  const total = run.scaled(LONG_BACKLOG);
  const seconds = await secondsFor(() => keepPublishing(publishers, (count) => count < total));
  await publishers[0]?.ping();
  await Promise.all(publishers.map((device) => device.disconnect()));
  return total / seconds;
}

async function pileUpInFoldq(run: Run, queue: Queue): Promise<number> {
  const broker = queue.asBroker("Foldq");
  await offlineSubscriber(run, broker);
  await queue.call("PUT", "/subscriptions/mqtt:subscriber", { maxDepth: null });
  const rate = await pileUp(run, broker);
  const { ready } = await queue.counts();
  if (ready !== run.scaled(LONG_BACKLOG)) throw new BenchError(`Foldq kept only ${ready} messages.`);
  return rate;
}

async function pileUpInMosquitto(run: Run): Promise<number> {
  const broker = await startMosquitto(run, { isSaving: true });
  await offlineSubscriber(run, broker);
  const rate = await pileUp(run, broker);
  await checkSaved(broker, run.scaled(LONG_BACKLOG));
  return rate;
}

async function laneOf(run: Run, broker: Broker): Promise<Lane> {
  const emptyBacklog = await offlineSubscriber(run, broker);
  const publishers = await connectPublishers(run, broker);
  return {
    name: broker.name,
    async round() {
      const end = performance.now() + run.scaled(ROUND_MS);
      let [published, seconds] = [0, 0];
      do {
        seconds += await secondsFor(() => keepPublishing(publishers, (count) => count < BACKLOG));
        published += BACKLOG;
        // Mosquitto's last save comes after its last PUBACK.
        await publishers[0]?.ping();
        await checkSaved(broker, BACKLOG);
        await emptyBacklog();
      } while (performance.now() < end);
      return published / seconds;
    },
  };
}

async function checkSaved(broker: Broker, messages: number): Promise<void> {
  const saved = await broker.savedBytes?.();
  if (saved !== undefined && saved < messages * BODY.length) {
    throw new BenchError(`${broker.name} has ${saved} bytes on disk, too few for ${messages} messages.`);
  }
}

/** Gives a function that brings it back for exactly one backlog. */
async function offlineSubscriber(run: Run, broker: Broker): Promise<() => Promise<void>> {
  const signals = new EventEmitter();
  let received = 0;
  const subscriber = new Device(broker, "subscriber", (body) => {
    if (body === BODY && ++received === BACKLOG) signals.emit("emptied");
  });
  run.defer(() => subscriber.drop());
  await subscriber.connect();
  await subscriber.subscribe("readings/#");
  await subscriber.disconnect();

  return async () => {
    received = 0;
    const emptied = once(signals, "emptied", { signal: AbortSignal.timeout(EMPTIED_WITHIN_MS) });
    // If the time runs out, the count below says more than the timeout would.
    await Promise.all([subscriber.connect(), emptied.catch(() => undefined)]);
    await subscriber.ping();
    await subscriber.disconnect();
    if (received !== BACKLOG) throw new BenchError(`${broker.name} was sent ${BACKLOG}, but delivered ${received}.`);
  };
}
