import type { QueueEvent } from "../sdk/index.ts";
import { pairs, showTime } from "./output.ts";

export function eventLine({ seq, at, type, messageId, ...rest }: QueueEvent): string {
  return [seq, showTime(at), type.padEnd(13), messageId, pairs(rest)].filter(Boolean).join("  ");
}
