import { setTimeout as sleep } from "node:timers/promises";
import { Arrivals } from "../arrivals.ts";
import { BATCH, type Lane, ROUNDS, secondsFor, takeTurns } from "../load.ts";
import { Device, keepPublishing } from "../mqtt/device.ts";
import { atMost, type Figure, formatted } from "../report.ts";
import { BenchError, type Run, type Section } from "../run.ts";
import { Foldq, type Queue } from "../systems/foldq.ts";

const DEVICES = 2000;
const FEW = 64;
const ROUND_MS = 700;
const BETWEEN_BATCHES_MS = 100;
const RETRY_AFTER_MS = 1000;
const MOST_RETRIES = 3;
const SETTLED_WITHIN_MS = 10_000;

export const fleet: Section = {
  name: "fleet",
  method: `${formatted(DEVICES)} MQTT devices connect to one queue at once, each with a stored session on a topic of its own, at QoS 1.
Commands go over HTTP, ${BATCH} to a call. ${FEW} devices publish, with the rest connected and on a queue without them.
Rates are the median of ${ROUNDS} rounds after a warm-up. Last, every link is cut and all reconnect at once, while ${BATCH} commands
are sent every ${BETWEEN_BATCHES_MS} ms.`,

  async measure(run) {
    const foldq = await Foldq.start(run);
    const many = await Fleet.create(run, foldq, "many", run.scaled(DEVICES));
    const few = await Fleet.create(run, foldq, "few", Math.min(FEW, many.size));
    await few.enrol();
    const enrolSeconds = await secondsFor(() => many.enrol());
    const [commands] = await takeTurns(many.commanding());
    const [amongFew, amongMany] = await takeTurns(few.publishing(run), many.publishing(run));
    return [
      { name: `Connect and subscribe ${formatted(many.size)}`, value: enrolSeconds, unit: "s" },
      commands,
      amongFew,
      amongMany,
      { name: "Publishes among many to among few", value: amongMany.value / amongFew.value, unit: "x" },
      ...(await many.storm()),
    ];
  },
};

class Fleet {
  private readonly devices: Device[];
  private arrivals = new Arrivals();
  private retries = 0;

  private constructor(
    private readonly queue: Queue,
    readonly size: number,
  ) {
    const broker = queue.asBroker("Foldq");
    this.devices = Array.from(
      { length: size },
      (_, i) => new Device(broker, `device-${i}`, (body) => this.arrivals.note(body)),
    );
  }

  static async create(run: Run, foldq: Foldq, name: string, size: number): Promise<Fleet> {
    const queue = await foldq.createQueue(name);
    await queue.call("PUT", "/subscriptions/default", { filter: "readings/#" });
    const fleet = new Fleet(queue, size);
    run.defer(() => fleet.dropAll());
    return fleet;
  }

  async enrol(): Promise<void> {
    const enrolled = this.devices.map(async (device) => {
      await device.connect();
      await device.subscribe(`commands/${device.id}`);
    });
    await Promise.all(enrolled);
  }

  commanding(): Lane {
    const commandEach = async () => {
      this.arrivals = new Arrivals();
      while (this.arrivals.sent < this.size) await this.command(Math.min(BATCH, this.size - this.arrivals.sent));
      await this.arrivals.all();
      await this.settle();
    };
    return { name: "A command to each, to its ack", round: async () => this.size / (await secondsFor(commandEach)) };
  }

  publishing(run: Run): Lane {
    return {
      name: `Publishes among ${formatted(this.size)} devices`,
      round: async () => {
        const before = await this.queue.counts();
        const began = performance.now();
        const end = began + run.scaled(ROUND_MS);
        const sent = await keepPublishing(this.devices.slice(0, FEW), () => performance.now() < end);
        const seconds = (performance.now() - began) / 1000;
        const kept = (await this.queue.counts()).ready - before.ready;
        if (kept !== sent) throw new BenchError(`${this.queue.name} was sent ${sent}, but kept ${kept}.`);
        return sent / seconds;
      },
    };
  }

  async storm(): Promise<Figure[]> {
    this.arrivals = new Arrivals();
    const before = await this.queue.counts();
    await this.command(BATCH);
    let isOver = false;
    // Calls are slow meanwhile, so waiting for each before the next would send few.
    const keepCommanding = async (): Promise<unknown> => {
      if (isOver) return;
      return await Promise.all([this.command(BATCH), sleep(BETWEEN_BATCHES_MS).then(keepCommanding)]);
    };
    const reconnectAll = () => {
      this.dropAll();
      return Promise.all(this.devices.map((device) => this.reconnect(device))).finally(() => {
        isOver = true;
      });
    };
    const [, seconds] = await Promise.all([keepCommanding(), secondsFor(reconnectAll)]);
    const lost = await this.arrivals.lost();
    await this.settle();
    const { sent, repeats } = this.arrivals;
    const acked = (await this.queue.counts()).acked - before.acked;
    if (acked !== sent - lost) throw new BenchError(`${sent - lost} commands arrived, but ${acked} are acked.`);
    const note = `of ${formatted(sent)}; ${formatted(repeats)} came again`;
    return [
      { name: "All reconnect", value: seconds, unit: "s", note: `${formatted(this.retries)} tries failed` },
      { name: "Commands lost meanwhile", value: lost, unit: "msg", target: atMost(0), note },
    ];
  }

  /** To the next devices in turn. */
  private async command(count: number): Promise<void> {
    const messages = Array.from({ length: count }, () => {
      const topic = `commands/${this.devices[this.arrivals.sent % this.size]?.id}`;
      return { topic, body: this.arrivals.nextBody() };
    });
    await this.queue.call("POST", "/send", { messages });
  }

  /** Waits until the queue has every device's ack. */
  private async settle(): Promise<void> {
    const end = performance.now() + SETTLED_WITHIN_MS;
    while ((await this.queue.counts()).leased > 0) {
      if (performance.now() > end) throw new BenchError(`${this.queue.name} still has leases that its devices acked.`);
    }
  }

  private async reconnect(device: Device, retriesLeft = MOST_RETRIES): Promise<void> {
    let wasPresent: boolean;
    try {
      wasPresent = await device.connect();
    } catch (error) {
      if (retriesLeft === 0) throw error;
      this.retries += 1;
      device.drop();
      await sleep(RETRY_AFTER_MS);
      return await this.reconnect(device, retriesLeft - 1);
    }
    if (!wasPresent) throw new BenchError(`The session of ${device.id} was lost.`);
  }

  private dropAll(): void {
    for (const device of this.devices) device.drop();
  }
}
