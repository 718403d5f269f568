import { groupPrefix } from "../indexes.ts";
import { type DeliveryKey, type SubscriptionId, subscriptionOf } from "../keys.ts";
import { deliveryAt } from "../lookups.ts";
import { first } from "../maps.ts";
import { type Delivery, type State, shelfOf } from "../state.ts";
import type { Turn } from "../turn.ts";

export function groupHead(state: State, subscription: SubscriptionId, groupKey: string): DeliveryKey | undefined {
  return first(state.groups, groupPrefix(subscription, groupKey))?.[1];
}

/** Whether a delivery that joins its group now has another ahead of it. */
export function blockedOnJoining(state: State, key: DeliveryKey, groupKey: string | undefined): true | undefined {
  return groupKey !== undefined && groupHead(state, subscriptionOf(key), groupKey) ? true : undefined;
}

/** Call once a delivery has died or ended, with what it was before. If it led a group, the next in line takes over. */
export function leaveGroup(turn: Turn, key: DeliveryKey, { groupKey, blocked, state }: Delivery): void {
  if (groupKey === undefined || blocked || shelfOf(state) !== "live") return;
  const next = groupHead(turn.state, subscriptionOf(key), groupKey);
  if (next === undefined) return;
  turn.emit({ type: "unblocked", at: turn.now, delivery: next, prev: deliveryAt(turn.state, next).last });
}
