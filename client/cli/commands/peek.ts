import type { Command } from "commander";
import type { MessageQuery } from "../../sdk/index.ts";
import { type ClientFlags, clientCommand, openQueue } from "../connection.ts";
import { parseCount, parseList } from "../flags.ts";
import { bodyPreview, MESSAGE_COLUMNS } from "../message-table.ts";
import { note, printList, showTime } from "../output.ts";
import { AT, addSelector, type SelectorFlags, selectorOf } from "../selector.ts";

export interface ListFlags extends ClientFlags, SelectorFlags {
  max?: number;
  at?: number;
}

const DEFAULT_MAX = 20;

export function addListFlags(command: Command): Command {
  return addSelector(command)
    .option(...AT)
    .option("-n, --max <n>", `the most to list (default: ${DEFAULT_MAX}, or all with --json)`, parseCount);
}

export function addPeek(program: Command): void {
  addListFlags(clientCommand(program, "peek <queue>", "list messages without receiving them"))
    .option(
      "--state <states>",
      "states to list, such as acked, or * for all (default: delayed,ready,leased,dead)",
      parseList,
    )
    .action(peek);
}

export async function* listMessages(name: string, flags: ListFlags, query: MessageQuery) {
  let left = flags.max ?? (flags.json ? Number.POSITIVE_INFINITY : DEFAULT_MAX);
  for await (const message of (await openQueue(flags, name)).messages({
    ...selectorOf(flags),
    at: flags.at,
    ...query,
  })) {
    if (left-- === 0) return flags.max ? undefined : note(`Showing the first ${DEFAULT_MAX}. --max gives more.`);
    yield message;
  }
}

async function peek(name: string, flags: ListFlags & Pick<MessageQuery, "state">): Promise<void> {
  await printList(
    flags,
    listMessages(name, flags, { state: flags.state }),
    {
      ...MESSAGE_COLUMNS,
      ...(flags.subscription === "*" && { SUBSCRIPTION: ({ subscription }) => subscription }),
      ...(flags.state && { SINCE: ({ stateAt }) => showTime(stateAt) }),
      STATE: ({ state, blocked }) => (blocked ? "blocked" : state),
      BODY: bodyPreview,
    },
    flags.state ? "No messages." : "No messages. --state '*' lists ended ones too.",
  );
}
