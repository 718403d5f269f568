import { createInterface } from "node:readline";
import { EXIT, Failure } from "./failure.ts";
import { harmless } from "./output.ts";

export const YES = ["-y, --yes", "do not ask first"] as const;

export interface ConfirmFlags {
  yes?: boolean;
}

/** `deed` is as in "delete the queue jobs". With no terminal to ask on, only --yes will do. */
export async function confirm({ yes }: ConfirmFlags, deed: string): Promise<void> {
  if (yes) return;
  if (!process.stdin.isTTY) throw new Failure(`This would ${deed}. Add --yes to go ahead.`, EXIT.unconfirmed);
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  const answer = await new Promise<string>((resolve) => {
    terminal.once("close", () => resolve(""));
    terminal.question(`This will ${harmless(deed)}. Go ahead? [y/N] `, resolve);
  });
  terminal.close();
  if (!/^y(es)?$/i.test(answer.trim())) throw new Failure("Nothing was changed.", EXIT.unconfirmed);
}
