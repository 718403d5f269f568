import { Buffer } from "node:buffer";
import { copied } from "./core/keys.ts";

const TOKEN_CHARS = 16;
const POOL_BYTES = 6144;

let pool = "";
let used = 0;

/** 96 random bits. They are drawn in bulk, since a call for each lease would cost more than the lease. */
export function token(): string {
  if (used === pool.length) {
    pool = Buffer.from(crypto.getRandomValues(new Uint8Array(POOL_BYTES))).toString("base64url");
    used = 0;
  }
  used += TOKEN_CHARS;
  return copied(pool, used - TOKEN_CHARS, used);
}

export function random(): number {
  return (crypto.getRandomValues(new Uint32Array(1))[0] as number) / 2 ** 32;
}

export function randomHex(bytes: number): string {
  return Buffer.from(crypto.getRandomValues(new Uint8Array(bytes))).toString("hex");
}
