export interface Backoff {
  initialMs: number;
  factor: number;
  maxMs: number;
  /** The largest share of a wait that chance may take off it. */
  jitter: number;
  /** Whether a timeout waits too. */
  onTimeout: boolean;
}

/** How one subscription delivers. A queue's own are the defaults of its subscriptions. */
export interface DeliverySettings {
  /** How long a lease lasts. Default: 30 s. */
  visibilityTimeoutMs: number;
  /** When this receive fails, the delivery is dead. Null is no limit. Default: 4. */
  maxReceives: number | null;
  /** The wait after a nack. Default: 1 s, doubling up to 15 minutes. */
  backoff: Backoff;
  lateAck: "reject" | "accept";
  guarantee: "at-least-once" | "at-most-once";
  /** The most leases that a pushed consumer holds. Default: 10. */
  maxInFlight: number;
  breaker: { failures: number; cooldownMs: number } | null;
  /** The most that may be delayed, ready or leased. Default: no limit. */
  maxDepth: number | null;
  overflow: "reject" | "drop-lowest" | "drop-oldest";
  onExpire: "dead-letter" | "drop";
  /** Another queue, to which dead letters move on. Default: none. */
  deadLetterQueue: string | null;
  /** How long dead letters are kept. Default: until they are redriven or purged. */
  deadRetentionMs: number | null;
  /** Sends go on, and receives get nothing. */
  paused: boolean;
}

export interface Webhook {
  url: string;
  /** How long a POST may take. Default: 15 s. */
  timeoutMs: number;
}

/** Where to post, and the threshold of each alert that is wanted. */
export interface Alerts {
  url: string;
  deadPerMinute?: number | null;
  depth?: number | null;
  oldestAgeMs?: number | null;
}

export type AlertKind = Exclude<keyof Alerts, "url">;

/** It needs `url` and `secret` at first. After that, what is left out is kept. The secret is never shown. */
export type EndpointChanges<Endpoint> = Partial<Endpoint & { secret: string }> | null;

export interface QueueSettings extends DeliverySettings {
  delayMs: number;
  ttlMs: number | null;
  /** Default: 24 hours. At 0, a retried send may be stored twice. */
  dedupWindowMs: number;
  /** How far back events, and the bodies of ended messages, are kept. Default: 7 days. */
  historyMs: number;
  maxMessageBytes: number;
  /** Defaults by topic. */
  rules: { filter: string; priority?: number; ttlMs?: number }[];
  alerts: Alerts | null;
  /** Your own labels. They have no effect. */
  tags: Record<string, string>;
  /** The SQS attributes that no other setting stands for. */
  attributes: Record<string, string>;
}

export interface QueueChanges extends Partial<Omit<QueueSettings, "backoff" | "alerts" | "tags" | "attributes">> {
  /** Only those given change, and null removes one. */
  tags?: Record<string, string | null>;
  attributes?: Record<string, string | null>;
  alerts?: EndpointChanges<Alerts>;
  backoff?: Partial<Backoff>;
}

export interface SubscriptionChanges extends Partial<Omit<DeliverySettings, "backoff">> {
  backoff?: Partial<Backoff>;
  /** A new subscription has `#`. */
  filter?: string;
  filters?: string[];
  /** Delivers each message as a signed POST. Null stops that. */
  webhook?: EndpointChanges<Webhook>;
  /** Settings to take from the queue again. */
  inherit?: (keyof DeliverySettings)[];
}
