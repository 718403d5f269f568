import { InvalidArgumentError } from "commander";

const MAX_PORT = 65_535;

export function parsePort(text: string): number {
  if (/^\d+$/.test(text) && Number(text) <= MAX_PORT) return Number(text);
  throw new InvalidArgumentError(`Give a whole number up to ${MAX_PORT}, or 0 for any free port.`);
}

/** Catches an unset shell variable, and a forgotten value, for which the next flag would be taken. */
export function parseText(text: string): string {
  if (text.trim() !== "" && !text.startsWith("--")) return text;
  throw new InvalidArgumentError("Give it a value.");
}
