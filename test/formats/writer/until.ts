import { setTimeout } from "node:timers/promises";

/** Waits for what a queue does in the background, of which no reply tells. */
export async function until(what, isDone) {
  const deadline = Date.now() + 30_000;
  while (!(await isDone())) {
    if (Date.now() > deadline) throw new Error(`Waited 30 s for ${what}.`);
    await setTimeout(20);
  }
}

export const untilLogged = (queue, type, count = 1) =>
  until(type, async () => (await queue.read(`/events?type=${type}`)).events.length >= count);
