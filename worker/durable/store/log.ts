import type { Event } from "../core/events.ts";
import type { Message } from "../core/message.ts";
import type { EventLog, Logged } from "../core/queries/reading.ts";
import { Cache } from "./cache.ts";
import { type Disk, fitsInRow, lastMarkBy, NEWEST, parseRow, type Row, StorageError, writeRow } from "./disk.ts";
import { decodePayload, encodePayload, type Messages } from "./payload.ts";
import type { Tuning } from "./tuning.ts";

interface Pending extends Logged {
  message: Message | undefined;
}

/** What a message takes in memory besides its body, headers and topic. */
const MESSAGE_WEIGHT = 250;
const HEADER_WEIGHT = 80;

const ROWS_PER_READ = 32;
const CHARS_PER_READ = 500_000;

function weightOf(message: Message | undefined): number {
  if (message === undefined) return 0;
  const { size, topic, contentType = "", groupKey = "", headers } = message;
  return (
    size + topic.length + contentType.length + groupKey.length + MESSAGE_WEIGHT + (headers?.length ?? 0) * HEADER_WEIGHT
  );
}

/** The append-only log. A row's id is the position of its first event, and its time is that of its last. */
export class Log implements EventLog {
  pendingBytes = 0;
  private pending: Pending[] = [];
  /** The messages of pending events and of cached rows. */
  private readonly messages = new Map<number, Message>();
  private readonly cachedRows: Cache<number, Messages>;

  constructor(
    private readonly disk: Disk,
    private readonly tuning: Tuning,
  ) {
    this.cachedRows = new Cache(tuning.messageCacheBytes, (messages) => {
      for (const [seq] of messages) this.messages.delete(seq);
    });
  }

  get hasPending(): boolean {
    return this.pending.length > 0;
  }

  append(seq: number, event: Event, message: Message | undefined): void {
    this.pending.push({ seq, event, message });
    if (message === undefined) return;
    this.messages.set(seq, message);
    this.pendingBytes += weightOf(message);
  }

  /** Writes what is pending, inside the caller's transaction, and gives the length of each row's text. */
  flush(): number[] {
    const lengths: number[] = [];
    let row: Pending[] = [];
    let bytes = 0;
    for (const entry of this.pending) {
      const weight = weightOf(entry.message);
      if (
        row.length === this.tuning.rowEvents ||
        (bytes > 0 && weight > 0 && bytes + weight > this.tuning.rowPayloadBytes)
      ) {
        lengths.push(...this.write(row));
        row = [];
        bytes = 0;
      }
      row.push(entry);
      bytes += weight;
    }
    lengths.push(...this.write(row));
    this.pending = [];
    this.pendingBytes = 0;
    return lengths;
  }

  /** Undefined if it has been trimmed or is damaged. Damage to one row must not stop the rest of the queue. */
  message(seq: number): Message | undefined {
    const cached = this.messages.get(seq);
    if (cached) return cached;
    const row = this.disk.payload(seq);
    try {
      if (row?.payload) this.cache(row.id, decodePayload(row.id, row.payload));
    } catch (error) {
      if (!(error instanceof StorageError)) throw error;
    }
    return this.messages.get(seq);
  }

  /** The stored row that holds the event at `seq`, which must exist. */
  rowHolding(seq: number): { row: Row; events: Event[] } {
    const row = this.disk.floor("log", seq);
    const events = row ? parseRow<Event[]>("log", row) : [];
    if (!row || row.id + events.length <= seq) throw new StorageError(`The log row with event ${seq} is missing.`);
    return { row, events };
  }

  eventsAfter(seq: number): Logged[] {
    const found: Logged[] = [];
    const stored = this.disk.floorMark("log", NEWEST)?.id ?? 0;
    let next = seq + 1;
    let chars = 0;
    for (let rows = 0; rows < ROWS_PER_READ && found.length < this.tuning.rowEvents && chars < CHARS_PER_READ; rows++) {
      if (stored === 0 || next >= (this.pending[0]?.seq ?? Infinity)) {
        return [...found, ...this.pending.filter((entry) => entry.seq >= next)];
      }
      const { row, events } = this.rowHolding(Math.min(next, stored));
      chars += row.text.length;
      for (; next < row.id + events.length; next++) found.push({ seq: next, event: events[next - row.id] as Event });
      if (row.id === stored && !this.hasPending) break;
    }
    return found;
  }

  reader(): (seq: number) => Event | undefined {
    const rows = new Cache<number, Event[]>(ROWS_PER_READ);
    return (seq) => {
      const firstPending = this.pending[0]?.seq ?? Infinity;
      if (seq >= firstPending) return this.pending[seq - firstPending]?.event;
      const id = this.disk.floorMark("log", seq)?.id;
      if (id === undefined) return undefined;
      const events = rows.get(id) ?? this.rowHolding(id).events;
      rows.set(id, events, 1);
      return events[seq - id];
    };
  }

  positionBefore(at: number): number {
    return lastMarkBy(this.disk, "log", 0, at - 1)?.id ?? 0;
  }

  private write(entries: Pending[]): number[] {
    const [first, last] = [entries[0], entries.at(-1)];
    if (first === undefined || last === undefined) return [];
    const messages: Messages = [];
    for (const { seq, message } of entries) if (message) messages.push([seq, message]);
    const text = JSON.stringify(entries.map((entry) => entry.event));
    const payload = messages.length > 0 ? encodePayload(first.seq, messages) : undefined;
    if (entries.length > 1 && !fitsInRow(text, payload)) {
      const half = entries.length >> 1;
      return [...this.write(entries.slice(0, half)), ...this.write(entries.slice(half))];
    }
    writeRow(this.disk, "log", { id: first.seq, at: last.event.at }, text, payload);
    if (payload) this.cache(first.seq, messages);
    return [text.length];
  }

  private cache(rowId: number, messages: Messages): void {
    const weight = messages.reduce((sum, [, message]) => sum + weightOf(message), 0);
    this.cachedRows.set(rowId, messages, weight);
    for (const [seq, message] of messages) this.messages.set(seq, message);
  }
}
