import type { DeathReason } from "./state.ts";

/** Which deliveries or events a call is about. Every part that is given must match. */
export interface Selector {
  ids?: string[];
  filter?: string;
  fromAt?: number;
  toAt?: number;
  consumer?: string;
  header?: { name: string; value: string };
  reason?: DeathReason;
  /** The last error, exactly, and empty for none. */
  error?: string;
  /** The topics that the caller's credential is limited to. */
  within?: string[];
}
