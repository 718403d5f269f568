/** The server's limits, where the SDK has to keep within them. */
export const LIMITS = {
  batch: 1000,
  requestBytes: 4 * 1024 * 1024,
  messageBytes: 1024 * 1024,
  errorBytes: 1024,
  delayMs: 365 * 24 * 3_600_000,
  visibilityTimeoutMs: 12 * 3_600_000,
} as const;

/** A timer set for longer than this fires at once. */
export const LONGEST_TIMER_MS = 2 ** 31 - 1;
