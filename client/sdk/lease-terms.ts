import type { Backlog } from "./backlog.ts";
import { hasCode } from "./errors.ts";
import { segment } from "./transport.ts";
import type { SubscriptionInfo } from "./types/replies.ts";

/** For a key that may not read the subscription's own. It is that setting's default. */
const USUAL_LEASE_MS = 30_000;

/** A shorter lease could be over before its first extension arrived. */
const LEAST_LEASE_MS = 1000;

const REREAD_MS = 60_000;

export interface Terms {
  leaseMs: number;
  /** At most once, a delivery is acked as it is received, and there is no lease to keep. */
  isLeased: boolean;
}

export interface TermOptions {
  subscription?: string;
  visibilityTimeoutMs?: number;
  guarantee?: "at-least-once" | "at-most-once";
}

/**
 * A worker names the length of each lease that it takes. It can then keep the lease by elapsed time alone, whereas
 * `leaseExpiresAt` is by a clock that may be far from this one, or standing still.
 */
export function leaseTerms(backlog: Backlog, options: TermOptions): (signal: AbortSignal) => Promise<Terms> {
  const path = `${backlog.path}/subscriptions/${segment("a subscription's name", options.subscription ?? "default")}`;
  let settings: TermOptions = {};
  let rereadAt = -Infinity;
  return async (signal) => {
    if (performance.now() >= rereadAt) {
      try {
        settings = (await backlog.transport.call<SubscriptionInfo>("GET", path, { signal })).settings ?? {};
        rereadAt = performance.now() + REREAD_MS;
      } catch (error) {
        if (!hasCode(error, "forbidden")) throw error;
        rereadAt = Infinity;
      }
    }
    return {
      leaseMs: Math.max(LEAST_LEASE_MS, options.visibilityTimeoutMs ?? settings.visibilityTimeoutMs ?? USUAL_LEASE_MS),
      isLeased: (settings.guarantee ?? options.guarantee) !== "at-most-once",
    };
  };
}
