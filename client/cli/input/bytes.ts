import { readFile } from "node:fs/promises";
import { buffer } from "node:stream/consumers";
import { fileFailure } from "../failure.ts";
import { note } from "../output.ts";

export const STDIN = "-";

export function nameOf(path: string): string {
  return path === STDIN ? "standard input" : path;
}

export async function readBytes(path: string): Promise<Buffer> {
  if (path === STDIN && process.stdin.isTTY) note("Reading standard input. End it with Ctrl-D.");
  try {
    return await (path === STDIN ? buffer(process.stdin) : readFile(path));
  } catch (error) {
    throw fileFailure(`read ${nameOf(path)}`, error);
  }
}
