import type { Command } from "commander";
import { type ClientFlags, clientCommand, openQueue } from "../connection.ts";
import { EXIT, Failure } from "../failure.ts";
import { fields, printList, report, showTime } from "../output.ts";

export function addConsumers(program: Command): void {
  const consumers = program.command("consumers").description("list or describe a queue's consumers");
  clientCommand(consumers, "list <queue>", "list who is connected, or was").action(list);
  clientCommand(consumers, "describe <queue> <name>", "show what one holds, and why it last left").action(describe);
}

async function list(queue: string, flags: ClientFlags): Promise<void> {
  await printList(
    flags,
    (await openQueue(flags, queue)).consumers(),
    {
      NAME: ({ name, contested }) => (contested ? `${name} (contested)` : name),
      PROTOCOL: ({ protocol }) => protocol,
      SEEN: ({ online, lastSeenAt }) => (online ? "online" : showTime(lastSeenAt)),
      LEASED: ({ inFlight }) => inFlight,
      BACKLOG: ({ backlog }) => backlog,
      BREAKER: ({ breaker }) => breaker,
      "LAST LEFT": ({ lastDisconnect }) => lastDisconnect?.reason,
    },
    `${queue} has no consumers.`,
  );
}

async function describe(queue: string, name: string, flags: ClientFlags): Promise<void> {
  for await (const consumer of (await openQueue(flags, queue)).consumers()) {
    if (consumer.name === name) return await report(flags, consumer, ...fields(consumer));
  }
  throw new Failure(`${queue} has no consumer ${name}. \`foldq consumers list ${queue}\` shows them.`, EXIT.notFound);
}
