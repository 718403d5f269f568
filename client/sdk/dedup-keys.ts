const PREFIX_BYTES = 12;

/** In base 36, enough for any safe integer. */
const COUNTER_DIGITS = 11;

/** One client's keys sort in the order that they were made, so the queue stores them side by side, in few pages. */
export function dedupKeys(): () => string {
  // Drawn at the first send, because a Worker may make its client at module scope, where it has no randomness.
  let prefix: string | undefined;
  let count = 0;
  return () => {
    prefix ??= btoa(String.fromCharCode(...crypto.getRandomValues(new Uint8Array(PREFIX_BYTES))));
    return `${prefix}-${(count++).toString(36).padStart(COUNTER_DIGITS, "0")}`;
  };
}
