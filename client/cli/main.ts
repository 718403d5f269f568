#!/usr/bin/env node
import { Command } from "commander";
import { ServerError } from "../server/errors.ts";
import { addServe } from "./commands/serve.ts";

const program = new Command("foldq").description("A message queue for your own Cloudflare account, or this machine");
addServe(program);

try {
  await program.parseAsync();
} catch (error) {
  if (!(error instanceof ServerError)) throw error;
  program.error(`error: ${error.message}`);
}
