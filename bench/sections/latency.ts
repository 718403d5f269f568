import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import type { WebSocket } from "ws";
import { Arrivals } from "../arrivals.ts";
import { BATCH, BODY } from "../load.ts";
import { type Figure, formatted } from "../report.ts";
import { BenchError, type Run, type Section } from "../run.ts";
import { percentile } from "../statistics.ts";
import { Foldq, type Queue } from "../systems/foldq.ts";

const PER_SECOND = 500;
const WARM_UP = 1000;
const MEASURED = 4000;
const POLL_MS = 1000;

interface Received {
  body: string;
  receipt: string;
}

/** What the clients of one case share. */
interface Trial {
  run: Run;
  queue: Queue;
  arrivals: Arrivals;
  isOver: boolean;
  /** For a failure of something that is not waited for. */
  fail(error: unknown): void;
}

type Send = (body: string) => void;

const CASES = [
  { name: "HTTP to a long poll", sender: httpSender, consumer: longPoll },
  { name: "HTTP to a pushed socket", sender: httpSender, consumer: pushedSocket },
  { name: "Socket to a pushed socket", sender: socketSender, consumer: pushedSocket },
];

export const latency: Section = {
  name: "latency",
  method: `Single messages of ${BODY.length} bytes are sent ${PER_SECOND} times a second, whether or not earlier ones have been answered.
One consumer takes up to ${BATCH} at a time and acks them. The time runs from the call to send until the consumer has the
message, and includes the fsync. The first ${formatted(WARM_UP)} warm up.`,

  async measure(run) {
    const foldq = await Foldq.start(run);
    const figures: Figure[] = [];
    for (const [i, { name, sender, consumer }] of CASES.entries()) {
      const queue = await foldq.createQueue(`latency-${i}`);
      const failures: unknown[] = [];
      const trial: Trial = { run, queue, arrivals: new Arrivals(), isOver: false, fail: (e) => failures.push(e) };
      await consumer(trial);
      await keepPace(trial, await sender(trial), run.scaled(WARM_UP) + run.scaled(MEASURED));
      await trial.arrivals.all().catch(trial.fail);
      trial.isOver = true;
      if (failures.length > 0) throw failures[0];
      figures.push(...percentiles(name, trial.arrivals.delaysMs.slice(run.scaled(WARM_UP))));
    }
    return figures;
  },
};

async function keepPace({ arrivals }: Trial, send: Send, count: number): Promise<void> {
  const began = performance.now();
  while (arrivals.sent < count) {
    const earlyMs = began + (arrivals.sent * 1000) / PER_SECOND - performance.now();
    if (earlyMs > 0) await sleep(earlyMs);
    send(arrivals.nextBody());
  }
}

function percentiles(name: string, delaysMs: number[]): Figure[] {
  const at = (percent: number) => percentile(delaysMs, percent);
  return [
    { name: `${name}, p50`, value: at(50), unit: "ms", note: `${formatted(delaysMs.length)} messages` },
    { name: `${name}, p99`, value: at(99), unit: "ms", note: `the slowest took ${formatted(at(100))} ms` },
  ];
}

async function httpSender({ queue, fail }: Trial): Promise<Send> {
  return (body) => void queue.call("POST", "/send", { messages: [{ body }] }).catch(fail);
}

async function socketSender(trial: Trial): Promise<Send> {
  const socket = await openSocket(trial);
  return (body) => socket.send(JSON.stringify({ op: "send", body }));
}

async function longPoll(trial: Trial): Promise<void> {
  const queue = trial.queue.onOwnConnections(trial.run);
  const poll = async () => {
    while (!trial.isOver) {
      const wanted = { max: BATCH, waitMs: POLL_MS };
      const { messages } = await queue.call<{ messages: Received[] }>("POST", "/receive", wanted);
      if (messages.length > 0) queue.call("POST", "/ack", take(trial, messages)).catch(trial.fail);
    }
  };
  poll().catch(trial.fail);
}

async function pushedSocket(trial: Trial): Promise<void> {
  const socket = await openSocket(trial);
  socket.send(JSON.stringify({ op: "subscribe", subscription: "default", maxInFlight: BATCH }));
  await once(socket, "ok");
  socket.on("deliver", ({ messages }) => socket.send(JSON.stringify({ op: "ack", ...take(trial, messages) })));
}

/** Notes that they have arrived, and gives their ack. */
function take({ arrivals }: Trial, messages: Received[]): { receipts: string[] } {
  for (const { body } of messages) arrivals.note(body);
  return { receipts: messages.map(({ receipt }) => receipt) };
}

/** It emits each frame under the name of its `op`. */
async function openSocket({ run, queue, fail }: Trial): Promise<WebSocket> {
  const socket = queue.socket("ws").on("error", fail);
  run.defer(() => socket.terminate());
  socket.on("message", (data) => {
    const frame = JSON.parse(String(data));
    socket.emit(frame.op, frame.op === "error" ? new BenchError(frame.error.message) : frame);
  });
  await once(socket, "open");
  return socket;
}
