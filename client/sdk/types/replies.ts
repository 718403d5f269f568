import type { ApiErrorCode } from "../errors.ts";
import type { DeliveryState } from "./messages.ts";
import type { AlertKind, DeliverySettings, QueueSettings, Webhook } from "./settings.ts";

/** How many deliveries are in each state, and totals since the start. */
export interface Counts extends Record<DeliveryState, number> {
  deliveries: number;
  received: number;
  nacked: number;
  timedOut: number;
  deadLettered: number;
  redriven: number;
  replayed: number;
}

export interface SubscriptionInfo {
  name: string;
  filters: string[];
  /** Those in force, whether its own or the queue's. */
  settings: DeliverySettings;
  /** The settings that are its own. */
  overrides: Record<string, unknown>;
  webhook: Webhook | null;
  counts: Counts;
  oldestReadyAgeMs: number | null;
  createdAt: number;
}

export interface QueueEntry {
  name: string;
  createdAt: number;
}

export interface QueueInfo extends QueueEntry {
  /** The position of its latest event. */
  seq: number;
  /** The time that this describes, by the server's clock. */
  at: number;
  /** The earliest `at` that can be asked for. */
  historyFromAt: number;
  settings: QueueSettings;
  /** The alerts that have started and not cleared. */
  firing: AlertKind[];
  counts: Counts & { sent: number; unrouted: number };
  oldestReadyAgeMs: number | null;
  subscriptionCount: number;
  subscriptions: SubscriptionInfo[];
}

export interface LeaseResult {
  ok: boolean;
  error?: { code: ApiErrorCode; message: string };
}

export interface JobResult {
  count: number;
  bySubscription: Record<string, number>;
  /** Left as they were, because their subscription is at `maxDepth`. */
  skipped: number;
}

export type EventType =
  | ("sent" | "received" | "acked" | "timed-out" | "dead-lettered" | "expired")
  | ("nacked" | "extended" | "released" | "ack-refused" | "readied" | "blocked" | "unblocked")
  | ("dropped" | "purged" | "redriven" | "replayed" | "forwarded" | "forward-refused")
  | ("alert-started" | "alert-cleared" | "alert-posted")
  | ("moving" | "move-changed" | "dedup-cleared")
  | ("confirmed" | "retained-given" | "retained-expired" | "exchange-opened" | "exchange-closed")
  | ("created" | "configured" | "subscribed" | "unsubscribed" | "breaker-changed")
  | ("job-advanced" | "job-finished" | "transfers-answered" | "dead-swept" | "dedup-forgotten" | "trimmed");

export interface QueueEvent {
  seq: number;
  at: number;
  type: EventType;
  messageId?: string;
  subscription?: string;
  [detail: string]: unknown;
}

export interface ConsumerInfo {
  name: string;
  protocol: "http" | "json" | "mqtt";
  online: boolean;
  lastSeenAt: number;
  subscriptions: string[];
  inFlight: number;
  /** Delayed and ready, in its subscriptions. */
  backlog: number;
  breaker: "closed" | "open" | "half-open";
  lastDisconnect: { reason: string; at: number } | null;
  lastRefusal: string | null;
  /** Two devices seem to be taking this one name from each other. */
  contested: boolean;
}

export interface NewKey {
  /** Recorded as the sender, and the default consumer. */
  name: string;
  /** Names, or prefixes such as `fleet-*`, or `*`. */
  queues: string[];
  /** `admin` includes the other three. */
  actions: ("send" | "consume" | "read" | "admin")[];
  /** Filters that confine it. */
  topics?: string[];
  /** Binds it to one device, with dedup keys of its own. */
  clientId?: string;
}

export interface Key extends NewKey {
  id: string;
  createdAt: number;
}

/** `secret` and `token` are shown this once. */
export interface CreatedKey extends Key {
  secret: string;
  token: string;
}
