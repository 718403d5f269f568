import type { Command } from "commander";
import type { Foldq } from "../../sdk/index.ts";
import { type ConfirmFlags, confirm, YES } from "../confirm.ts";
import { type ClientFlags, clientCommand, connect } from "../connection.ts";
import { EXIT, Failure } from "../failure.ts";
import { parseList, parseRepeated, parseText } from "../flags.ts";
import { fields, note, printList, report } from "../output.ts";

interface CreateFlags extends ClientFlags, Pick<Parameters<Foldq["keys"]["create"]>[0], "queues" | "actions"> {
  topic?: string[];
  clientId?: string;
}

export function addKeys(program: Command): void {
  const keys = program.command("keys").description("list, create, describe or delete access keys");
  clientCommand(keys, "list", "list keys").action(list);
  clientCommand(keys, "create <name>", "create a key, and print its token")
    .requiredOption("--queues <names>", "names, prefixes such as fleet-*, or *", parseList)
    .requiredOption("--actions <actions>", "any of send, consume, read and admin", parseList)
    .option("--topic <filter>", "confine it to a topic filter; may be repeated", parseRepeated)
    .option("--client-id <id>", "bind it to one device", parseText)
    .action(create);
  clientCommand(keys, "describe <id>", "show what a key may do").action(describe);
  clientCommand(keys, "delete <id>", "revoke a key")
    .alias("revoke")
    .option(...YES)
    .action(remove);
}

async function list(flags: ClientFlags): Promise<void> {
  await printList(
    flags,
    (await connect(flags)).keys.list(),
    {
      ID: ({ id }) => id,
      NAME: ({ name }) => name,
      QUEUES: ({ queues }) => queues.join(","),
      ACTIONS: ({ actions }) => actions.join(","),
      TOPICS: ({ topics }) => topics?.join(" "),
    },
    "No keys. Make one with `foldq keys create`.",
  );
}

async function create(name: string, flags: CreateFlags): Promise<void> {
  const { queues, actions, topic: topics, clientId } = flags;
  const key = await (await connect(flags)).keys.create({ name, queues, actions, topics, clientId });
  if (!flags.json) note(`Created the key ${key.id}. Keep its token, which is never shown again:`);
  await report(flags, key, key.token);
}

async function find(foldq: Foldq, id: string) {
  for await (const key of foldq.keys.list()) if (key.id === id) return key;
  throw new Failure(`No key has the id ${id}. \`foldq keys list\` shows the ids.`, EXIT.notFound);
}

async function describe(id: string, flags: ClientFlags): Promise<void> {
  const key = await find(await connect(flags), id);
  await report(flags, key, ...fields(key));
}

async function remove(id: string, flags: ClientFlags & ConfirmFlags): Promise<void> {
  const foldq = await connect(flags);
  const { name } = await find(foldq, id);
  await confirm(flags, `revoke the key ${name}`);
  await foldq.keys.revoke(id);
  await report(flags, { deleted: id }, `Revoked the key ${name}.`);
}
