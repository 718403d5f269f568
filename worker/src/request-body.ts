import { Buffer } from "node:buffer";
import { LIMITS } from "../durable/core/limits.ts";
import { type Refusal, refuse } from "../durable/core/refusals.ts";

/** Bodies that one isolate holds at once. Each is copied a few times on its way, and the isolate has 128 MB. */
const BUDGET_BYTES = 16 * 1024 * 1024;

/** Smaller bodies are always let in, so that acks go on while large sends are turned away. */
const SMALL_BYTES = 64 * 1024;

/** A cancelled request runs no `finally`, so its share of the budget lapses by itself. */
const HOLD_MS = 30_000;

export interface BodyLimit {
  bytes: number;
  cure: string;
}

export const BODY_LIMITS = {
  message: { bytes: LIMITS.messageBytes, cure: "Store a large body elsewhere and send a link to it." },
  json: { bytes: LIMITS.requestBytes, cure: "Send fewer messages or receipts at once." },
};

const DISCARD = { bytes: 64 * 1024 * 1024, totalMs: 2000, silenceMs: 100 };

const holds = new Set<{ bytes: number; until: number }>();

function heldBytes(): number {
  let total = 0;
  for (const hold of holds) {
    if (hold.until < Date.now()) holds.delete(hold);
    else total += hold.bytes;
  }
  return total;
}

const wholeRead = new WeakSet<Request>();

/** Reads a body, never past its limit, and counts it against the isolate's budget until `use` is done with it. */
export async function withBody<T>(
  request: Request,
  limit: BodyLimit,
  use: (body: Uint8Array) => Promise<T>,
): Promise<T | Refusal> {
  const hold = { bytes: 0, until: Date.now() + HOLD_MS };
  const grow = (bytes: number): Refusal | undefined => {
    if (bytes > limit.bytes)
      return refuse("too_large", `The request's body is over the limit of ${limit.bytes} bytes. ${limit.cure}`);
    hold.bytes = bytes;
    if (bytes <= SMALL_BYTES) return undefined;
    holds.add(hold);
    return heldBytes() > BUDGET_BYTES
      ? refuse("overloaded", "Too many large requests are under way. Try again shortly.")
      : undefined;
  };
  try {
    const body = await read(request, grow);
    return body instanceof Uint8Array ? await use(body) : body;
  } finally {
    holds.delete(hold);
  }
}

async function read(request: Request, grow: (bytes: number) => Refusal | undefined): Promise<Uint8Array | Refusal> {
  const declared = request.headers.get("content-length");
  const refusal = grow(Number(declared));
  if (refusal) return refusal;
  try {
    const body = declared === null && request.body ? await readChunks(request.body, grow) : await request.bytes();
    if (body instanceof Uint8Array) wholeRead.add(request);
    return body;
  } catch {
    return refuse("invalid_request", "The request's body ended early, and nothing was done. Send it again.");
  }
}

async function readChunks(body: ReadableStream<Uint8Array>, grow: (bytes: number) => Refusal | undefined) {
  const chunks: Uint8Array[] = [];
  let bytes = 0;
  for await (const chunk of body.values({ preventCancel: true })) {
    bytes += chunk.length;
    const refusal = grow(bytes);
    if (refusal) return refusal;
    chunks.push(chunk);
  }
  return new Uint8Array(Buffer.concat(chunks));
}

/**
 * Throws away what is still arriving of a refused request, for a short while. Most clients write all of a request
 * before they read, and would see a broken connection instead of the reason.
 */
export async function discardUnread(request: Request): Promise<void> {
  if (wholeRead.has(request) || request.body === null || request.body.locked) return;
  const reader = request.body.getReader();
  const until = Date.now() + DISCARD.totalMs;
  for (let bytes = 0; bytes < DISCARD.bytes && Date.now() < until; ) {
    const { promise: silence, resolve } = Promise.withResolvers<undefined>();
    const timer = setTimeout(() => resolve(undefined), DISCARD.silenceMs);
    const chunk = await Promise.race([reader.read().catch(() => undefined), silence]);
    clearTimeout(timer);
    if (!chunk || chunk.done) return;
    bytes += (chunk.value as Uint8Array).length;
  }
}
