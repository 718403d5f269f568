import { DAY_MS, LIMITS } from "./limits.ts";

export interface Backoff {
  initialMs: number;
  factor: number;
  maxMs: number;
  /** The largest share of a wait that chance may take off it. */
  jitter: number;
  onTimeout: boolean;
}

/** How one subscription delivers. A queue's own are the defaults of its subscriptions. */
export interface DeliverySettings {
  visibilityTimeoutMs: number;
  maxReceives: number | null;
  backoff: Backoff;
  lateAck: "reject" | "accept";
  guarantee: "at-least-once" | "at-most-once";
  maxInFlight: number;
  breaker: { failures: number; cooldownMs: number } | null;
  maxDepth: number | null;
  overflow: "reject" | "drop-lowest" | "drop-oldest";
  onExpire: "dead-letter" | "drop";
  deadLetterQueue: string | null;
  deadRetentionMs: number | null;
  paused: boolean;
}

/** Defaults by topic, for senders that cannot set them. */
export interface TopicRule {
  filter: string;
  priority?: number;
  ttlMs?: number;
}

export interface Endpoint {
  url: string;
  secret: string;
}

export interface Webhook extends Endpoint {
  timeoutMs: number;
}

export const WEBHOOK_DEFAULTS = {
  timeoutMs: 15_000,
  /** With the default backoff this outlasts an outage of two hours. */
  maxReceives: 20,
};

export const ALERT_KINDS = ["deadPerMinute", "depth", "oldestAgeMs"] as const;
export type AlertKind = (typeof ALERT_KINDS)[number];

/** Where to post, and the threshold of each alert that is wanted. */
export type Alerts = Endpoint & Partial<Record<AlertKind, number | null>>;

export interface QueueSettings extends DeliverySettings {
  delayMs: number;
  ttlMs: number | null;
  dedupWindowMs: number;
  historyMs: number;
  maxMessageBytes: number;
  rules: TopicRule[];
  alerts: Alerts | null;
  tags: Labels;
  /** What a protocol keeps about the queue. No rule reads them. */
  attributes: Labels;
}

export type Labels = Record<string, string>;

/** Null removes one. */
export type LabelChanges = Record<string, string | null>;

/** Some settings, and some parts of `backoff`. */
export type Changes<S extends DeliverySettings> = Partial<Omit<S, "backoff" | "alerts" | "tags" | "attributes">> & {
  backoff?: Partial<Backoff>;
};

export type QueueChanges = Changes<QueueSettings> & {
  alerts?: Partial<Alerts> | null;
  tags?: LabelChanges;
  attributes?: LabelChanges;
};

const DEFAULT_DELIVERY_SETTINGS: DeliverySettings = {
  visibilityTimeoutMs: 30_000,
  maxReceives: 4,
  backoff: { initialMs: 1000, factor: 2, maxMs: 900_000, jitter: 0, onTimeout: false },
  lateAck: "reject",
  guarantee: "at-least-once",
  maxInFlight: 10,
  breaker: null,
  maxDepth: null,
  overflow: "reject",
  onExpire: "dead-letter",
  deadLetterQueue: null,
  deadRetentionMs: null,
  paused: false,
};

export const DEFAULT_QUEUE_SETTINGS: QueueSettings = {
  ...DEFAULT_DELIVERY_SETTINGS,
  delayMs: 0,
  ttlMs: null,
  dedupWindowMs: DAY_MS,
  historyMs: 7 * DAY_MS,
  maxMessageBytes: LIMITS.messageBytes,
  rules: [],
  alerts: null,
  tags: {},
  attributes: {},
};

export const DELIVERY_SETTING_NAMES = Object.keys(DEFAULT_DELIVERY_SETTINGS) as (keyof DeliverySettings)[];

export function changed<S extends Changes<DeliverySettings>>(settings: S, changes: Changes<DeliverySettings>): S {
  const backoff = changes.backoff && { backoff: { ...settings.backoff, ...changes.backoff } };
  return { ...settings, ...changes, ...backoff };
}

export function deliverySettingsOf(settings: QueueSettings): DeliverySettings {
  const entries = DELIVERY_SETTING_NAMES.map((name) => [name, settings[name]]);
  return Object.fromEntries(entries) as DeliverySettings;
}

export function withoutSecret<E extends Endpoint>({ secret: _, ...shown }: E): Omit<E, "secret"> {
  return shown;
}

export function shownSettings(settings: QueueSettings) {
  return { ...settings, alerts: settings.alerts && withoutSecret(settings.alerts) };
}
