import type { Command } from "commander";
import { parseList, parseText, parseTime } from "./flags.ts";

export interface SelectorFlags {
  subscription?: string;
  id?: string[];
  filter?: string;
  header?: string;
  consumer?: string;
  from?: number;
  to?: number;
}

export function addSelector(command: Command): Command {
  return command
    .optionsGroup("Select by:")
    .option("-s, --subscription <name>", "a subscription, or * for all (default: default)", parseText)
    .option("--id <ids>", "message ids", parseList)
    .option("--filter <filter>", "a topic filter, such as orders/#", parseText)
    .option("--header <name=value>", "a header", parseText)
    .option("--consumer <name>", "the consumer that held it last", parseText)
    .option("--from <time>", "no earlier than this time, or this long ago", parseTime)
    .option("--to <time>", "no later than this time, or this long ago", parseTime)
    .optionsGroup("Options:");
}

export function selectorOf({ subscription, id, filter, header, consumer, from, to }: SelectorFlags) {
  return { subscription, ids: id, filter, header, consumer, fromAt: from, toAt: to };
}
