import { LIMITS } from "../limits.ts";
import { countsAt, deliveryAt, policyAt, subscriptionAt, subscriptionNamed } from "../lookups.ts";
import { END, justAfter, withPrefix } from "../maps.ts";
import { isRefusal, type Refusal } from "../refusals.ts";
import { oldestReady } from "../rules/capacity.ts";
import type { Changes, DeliverySettings, QueueSettings } from "../settings.ts";
import type { Counts, Head, Subscription } from "../state.ts";
import { isWithin } from "../topics.ts";
import type { Caller } from "../turn.ts";
import type { Reading } from "./reading.ts";

/** A queue's description lists this many. The list of subscriptions pages through them all. */
const SUBSCRIPTIONS_SHOWN = 5000;

export interface SubscriptionView {
  name: string;
  filters: string[];
  /** In force, whether its own or the queue's. */
  settings: DeliverySettings;
  overrides: Changes<DeliverySettings>;
  counts: Counts;
  oldestReadyAgeMs: number | null;
  createdAt: number;
}

export interface QueueView {
  name: string;
  createdAt: number;
  settings: QueueSettings;
  counts: Head["counts"];
  oldestReadyAgeMs: number | null;
  subscriptionCount: number;
  subscriptions: SubscriptionView[];
}

export interface DescribeQueue {
  type: "queue";
  caller: Caller;
}

export interface DescribeSubscription {
  type: "subscription";
  caller: Caller;
  name: string;
}

export interface ListSubscriptions {
  type: "subscriptions";
  caller: Caller;
  after?: string;
  limit: number;
}

export function describeQueue(reading: Reading, { caller }: DescribeQueue): QueueView {
  const { name, createdAt, settings, counts, subscriptionCount } = reading.state.head;
  const subscriptions: SubscriptionView[] = [];
  let oldestReadyAgeMs: number | null = null;
  for (const [, subscription] of withPrefix(reading.state.subscriptions, "", LIMITS.subscriptions)) {
    if (!isVisible(subscription, caller)) continue;
    const view = viewOf(reading, subscription);
    if (view.oldestReadyAgeMs !== null) oldestReadyAgeMs = Math.max(oldestReadyAgeMs ?? 0, view.oldestReadyAgeMs);
    if (subscriptions.length < SUBSCRIPTIONS_SHOWN) subscriptions.push(view);
  }
  return { name, createdAt, settings, counts: { ...counts }, oldestReadyAgeMs, subscriptionCount, subscriptions };
}

export function describeSubscription(reading: Reading, query: DescribeSubscription): SubscriptionView | Refusal {
  const subscription = subscriptionNamed(reading.state, query.name, query.caller);
  return isRefusal(subscription) ? subscription : viewOf(reading, subscription);
}

export function listSubscriptions(reading: Reading, { caller, after, limit }: ListSubscriptions) {
  const names = reading.state.names.range(after === undefined ? "" : justAfter(after), END, limit + 1);
  const page = names.slice(0, limit).map(([, id]) => subscriptionAt(reading.state, id));
  return {
    subscriptions: page.filter((each) => isVisible(each, caller)).map((each) => viewOf(reading, each)),
    next: names.length > limit ? (page.at(-1)?.name ?? null) : null,
  };
}

function isVisible({ filters }: Subscription, caller: Caller): boolean {
  return filters.every((filter) => isWithin(caller.topics, filter));
}

function viewOf({ state, now }: Reading, { id, name, filters, overrides, createdAt }: Subscription): SubscriptionView {
  const oldest = oldestReady(state, id);
  const oldestReadyAgeMs = oldest === undefined ? null : now - deliveryAt(state, oldest).sentAt;
  return {
    name,
    filters,
    settings: policyAt(state, id),
    overrides,
    counts: countsAt(state, id),
    oldestReadyAgeMs,
    createdAt,
  };
}
