/** Whether a queue is among `patterns`, which are names, or prefixes with a `*` after them. */
export function reaches(patterns: string[], queue: string): boolean {
  return patterns.some((each) => (each.endsWith("*") ? queue.startsWith(each.slice(0, -1)) : each === queue));
}
