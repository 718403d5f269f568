import type { Command } from "commander";
import type { EventType } from "../../sdk/index.ts";
import { type ClientFlags, clientCommand, openQueue } from "../connection.ts";
import { eventLine } from "../event-line.ts";
import { parseCount, parseList, parseWhole } from "../flags.ts";
import { note, report } from "../output.ts";
import { abortOnStop } from "../stop-signal.ts";

interface TailFlags extends ClientFlags {
  after?: number;
  type?: EventType[];
  max?: number;
}

export function addTail(program: Command): void {
  clientCommand(program, "tail <queue>", "print a queue's events as they happen")
    .option("--after <seq>", "start after this event; 0 is the queue's start (default: now)", parseWhole)
    .option("--type <types>", "only these types, such as nacked,dead-lettered", parseList)
    .option("-n, --max <n>", "stop after this many", parseCount)
    .action(tail);
}

async function tail(name: string, flags: TailFlags): Promise<void> {
  const queue = await openQueue(flags, name);
  if (process.stderr.isTTY) note(`Following ${name}. Press Ctrl-C to stop.`);

  let left = flags.max ?? Number.POSITIVE_INFINITY;
  for await (const event of queue.tail({ after: flags.after, type: flags.type, signal: abortOnStop() })) {
    await report(flags, event, eventLine(event));
    if (--left === 0) return;
  }
}
