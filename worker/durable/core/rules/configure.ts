import { makeIdPrefix } from "../ids.ts";
import { countsAt, DEFAULT_SUBSCRIPTION, heldBy, refuseOutside, subscriptionNamed } from "../lookups.ts";
import { isRefusal, type Refusal, refuse } from "../refusals.ts";
import {
  type Changes,
  changed,
  DEFAULT_QUEUE_SETTINGS,
  type DeliverySettings,
  type QueueSettings,
} from "../settings.ts";
import type { Caller, Turn } from "../turn.ts";
import { type JobProgress, startOwnJob } from "./jobs.ts";
import { isSame, refuseOneMore, removeSubscription, saveSubscription } from "./subscriptions.ts";

export interface Create {
  type: "create";
  caller: Caller;
  name: string;
  settings: Changes<QueueSettings>;
}

export interface Configure {
  type: "configure";
  caller: Caller;
  settings: Changes<QueueSettings>;
}

export interface Subscribe {
  type: "subscribe";
  caller: Caller;
  name: string;
  /** Whether to make the subscription if there is none. */
  create: boolean;
  filters?: string[];
  overrides: Changes<DeliverySettings>;
  /** Settings to take from the queue again. */
  inherit?: (keyof DeliverySettings)[];
}

export interface Unsubscribe {
  type: "unsubscribe";
  caller: Caller;
  name: string;
  force: boolean;
}

export interface Configured {
  created: boolean;
}

export function create(turn: Turn, { caller, name, settings }: Create): Configured | Refusal {
  const refusal = refuseForwardingToSelf(name, settings);
  if (refusal) return refusal;
  turn.emit({
    type: "created",
    at: turn.now,
    name,
    idPrefix: makeIdPrefix(turn.random),
    settings: changed(DEFAULT_QUEUE_SETTINGS, settings),
    by: caller.name,
  });
  const owner = { name: caller.name };
  return subscribe(turn, { type: "subscribe", caller: owner, name: DEFAULT_SUBSCRIPTION, create: true, overrides: {} });
}

export function configure(turn: Turn, command: Configure): Configured | Refusal {
  const { head } = turn.state;
  const refusal = refuseForwardingToSelf(head.name, command.settings);
  if (refusal) return refusal;
  const settings = changed(head.settings, command.settings);
  if (!isSame(settings, head.settings))
    turn.emit({ type: "configured", at: turn.now, settings, by: command.caller.name });
  return { created: false };
}

export function subscribe(turn: Turn, command: Subscribe): Configured | Refusal {
  const { head } = turn.state;
  const { caller, name } = command;
  const found = subscriptionNamed(turn.state, name, caller);
  if (isRefusal(found) && !(command.create && found.error.code === "subscription_not_found")) return found;
  const before = isRefusal(found) ? undefined : found;
  const filters = [...new Set(command.filters ?? before?.filters ?? ["#"])];
  const refusal =
    refuseOutside(caller, filters) ??
    refuseForwardingToSelf(head.name, command.overrides) ??
    refuseOneMore(turn.state, name);
  if (command.filters && !command.create && before?.grants) {
    return refuse(
      "invalid_request",
      `The filters of ${name} are its MQTT client's to choose. Change only its settings.`,
    );
  }
  if (refusal) return refusal;

  const kept = { ...before?.overrides };
  for (const setting of command.inherit ?? []) delete kept[setting];
  const overrides = changed(kept, command.overrides);
  const subscription = saveSubscription(turn, { name, filters, overrides, grants: before?.grants }, caller.name);
  for (const filter of filters.filter((each) => !before?.filters.includes(each))) {
    startOwnJob(turn, { kind: "retained", subscription, selector: { filter }, by: caller.name });
  }
  return { created: before === undefined };
}

export function unsubscribe(turn: Turn, { caller, name, force }: Unsubscribe): JobProgress | Refusal {
  const subscription = subscriptionNamed(turn.state, name, caller);
  if (isRefusal(subscription)) return subscription;
  const refusal = refuseNotEmpty(`Subscription ${name}`, heldBy(countsAt(turn.state, subscription.id)), force);
  if (refusal) return refusal;
  return removeSubscription(turn, subscription, caller.name);
}

export function refuseNotEmpty(what: string, held: number, force: boolean): Refusal | undefined {
  if (force || held === 0) return undefined;
  const messages = held === 1 ? "1 message" : `${held} messages`;
  return refuse("not_empty", `${what} holds ${messages}, dead letters included. Add force=true to delete it anyway.`);
}

export function refuseForwardingToSelf(queue: string, settings: Changes<DeliverySettings>): Refusal | undefined {
  if (settings.deadLetterQueue !== queue) return undefined;
  return refuse("invalid_request", `deadLetterQueue must be another queue. Use null to keep dead letters in ${queue}.`);
}
