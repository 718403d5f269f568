import { SUBSCRIPTION_WIDTH, type SubscriptionId } from "../keys.ts";
import { LIMITS } from "../limits.ts";
import { first, withPrefix } from "../maps.ts";
import type { State } from "../state.ts";

/**
 * The subscriptions that match a topic. Sorted filters are a trie: at each level only the topic's own word, `+`
 * and `#` are looked up, so the cost follows the filters that match and not all that exist.
 */
export function route(state: State, topic: string): SubscriptionId[] {
  const found = new Set<SubscriptionId>();
  const collect = (filter: string) => {
    for (const [key] of withPrefix(state.filters, `${filter}\0`, LIMITS.subscriptions)) {
      found.add(key.slice(-SUBSCRIPTION_WIDTH));
    }
  };

  const levels = topic.split("/");
  let prefixes = [""];
  for (const [depth, level] of levels.entries()) {
    const wildcardsApply = depth > 0 || !level.startsWith("$");
    const deeper: string[] = [];
    for (const prefix of prefixes) {
      if (wildcardsApply) collect(`${prefix}#`);
      for (const word of wildcardsApply ? [level, "+"] : [level]) {
        if (depth === levels.length - 1) collect(prefix + word);
        if (first(state.filters, `${prefix}${word}/`)) deeper.push(`${prefix}${word}/`);
      }
    }
    prefixes = deeper;
  }
  // `a/#` also matches `a` itself.
  for (const prefix of prefixes) collect(`${prefix}#`);
  return [...found].sort();
}
