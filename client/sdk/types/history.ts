import type { Content, Delivery, MessageFields } from "./messages.ts";
import type { QueueEvent, QueueInfo } from "./replies.ts";
import type { AlertKind } from "./settings.ts";

export interface StoryFields {
  message: MessageFields;
  /** `why` says in plain words what each waits for, or what became of it. */
  deliveries: (Delivery & { why: string })[];
  events: QueueEvent[];
  /** False if some events are older than the history, or too many for one reply. */
  isComplete: boolean;
}

export interface Story<Payload = unknown> extends StoryFields {
  message: MessageFields & Content<Payload>;
}

export interface DeadCause {
  subscription: string;
  reason: string;
  error: string | null;
  count: number;
  oldestAt: number;
  newestAt: number;
  sampleId: string;
}

export interface DeadCauses {
  /** The commonest first. */
  causes: DeadCause[];
  /** Dead letters whose cause is not among the first 200 met. */
  others: number;
}

export interface SeriesPoint {
  at: number;
  counts: QueueInfo["counts"];
}

export interface Verification {
  ok: boolean;
  /** How many were folded. */
  events: number;
  problems: string[];
}

/** What a queue posts to its `alerts.url`. */
export interface Alert {
  type: "alert-started" | "alert-cleared";
  queue: string;
  alert: AlertKind;
  value: number;
  threshold: number | null;
  at: number;
}
