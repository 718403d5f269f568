import { EventEmitter, once } from "node:events";
import { BODY, type Lane, ROUNDS, secondsFor, takeTurns } from "../load.ts";
import { Device, keepPublishing } from "../mqtt/device.ts";
import type { Broker } from "../mqtt/link.ts";
import { atLeast } from "../report.ts";
import { BenchError, type Run, type Section } from "../run.ts";
import { Foldq } from "../systems/foldq.ts";
import { startMosquitto } from "../systems/mosquitto.ts";

const PUBLISHERS = 64;

/** Mosquitto rewrites all that it holds on each save, so a long backlog would slow it alone. */
const BACKLOG = 10 * PUBLISHERS;

/** With the emptying, which is not timed. */
const ROUND_MS = 1700;

const EMPTIED_WITHIN_MS = 10_000;

export const mqtt: Section = {
  name: "mqtt",
  method: `${PUBLISHERS} sockets publish ${BODY.length} bytes at QoS 1, each waiting for its PUBACK, for one stored subscriber that is offline.
At a backlog of ${BACKLOG} the clock stops, and the subscriber comes back and must get every message.
Foldq is on WebSocket with a token, and fsyncs before a PUBACK. Mosquitto is on plain TCP with no login, and saves after it.
The median of ${ROUNDS} rounds, taken in turn after a warm-up.`,

  async measure(run) {
    const saver = await startMosquitto(run, { isSaving: true });
    const forgetter = await startMosquitto(run, { isSaving: false });
    const queue = await (await Foldq.start(run)).createQueue("mqtt", { maxInFlight: BACKLOG });
    // Or Foldq would keep each message for two subscriptions.
    await queue.call("DELETE", "/subscriptions/default");
    const [foldq, saving, unsaved] = await takeTurns(
      await laneOf(run, queue.asBroker("Foldq")),
      await laneOf(run, saver),
      await laneOf(run, forgetter),
    );
    return [
      foldq,
      saving,
      unsaved,
      { name: "Foldq to Mosquitto saving", value: foldq.value / saving.value, unit: "x", target: atLeast(2.5) },
      { name: "Foldq to Mosquitto with no persistence", value: foldq.value / unsaved.value, unit: "x" },
    ];
  },
};

async function laneOf(run: Run, broker: Broker): Promise<Lane> {
  const emptyBacklog = await offlineSubscriber(run, broker);
  const publishers = Array.from({ length: PUBLISHERS }, (_, i) => new Device(broker, `device-${i}`));
  for (const device of publishers) run.defer(() => device.drop());
  await Promise.all(publishers.map((device) => device.connect()));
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
        await checkSaved(broker);
        await emptyBacklog();
      } while (performance.now() < end);
      return published / seconds;
    },
  };
}

async function checkSaved(broker: Broker): Promise<void> {
  const saved = await broker.savedBytes?.();
  if (saved !== undefined && saved < BACKLOG * BODY.length) {
    throw new BenchError(`${broker.name} has ${saved} bytes on disk, too few for ${BACKLOG} messages.`);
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
