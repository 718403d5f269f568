import { initialHead } from "../core/evolve/fold.ts";
import type { Head, Indexes, MapName, Records } from "../core/state.ts";
import { type Disk, exactRow, NEWEST, parseRow, StorageError, writeRow } from "./disk.ts";
import type { Page } from "./pages.ts";

/** Raise this whenever an older version would misread what a newer one writes. */
export const FORMAT = 2;

export class NewerFormatError extends StorageError {}

const RECORDS: Record<keyof Records, true> = {
  subscriptions: true,
  removedSubscriptions: true,
  counts: true,
  live: true,
  dead: true,
  ended: true,
  pastLeases: true,
  breakers: true,
  dedupWindows: true,
  foreignIds: true,
  sources: true,
  jobs: true,
  retained: true,
  unsentAlerts: true,
};

const INDEXES: Record<keyof Indexes, true> = {
  names: true,
  filters: true,
  backlog: true,
  timers: true,
  groups: true,
  outbox: true,
  dedup: true,
  foreignPositions: true,
  lastValues: true,
  holds: true,
  members: true,
  exchanges: true,
  webhooks: true,
};

export const RECORD_NAMES = Object.keys(RECORDS) as (keyof Records)[];
export const INDEX_NAMES = Object.keys(INDEXES) as (keyof Indexes)[];

/** The state at one position, which is its row's id. */
export interface Checkpoint {
  format: number;
  head: Head;
  /** An empty map has none. Those of indexes can be followed only in the newest checkpoint. */
  roots: Partial<Record<MapName, Page>>;
  nextPageId: number;
  /** The pages that the previous checkpoint uses and this one does not. They go when that one does. */
  freed: number[];
}

export function emptyCheckpoint(): Checkpoint {
  return { format: FORMAT, head: initialHead(), roots: {}, nextPageId: 1, freed: [] };
}

/** Its time leaves out trimming, so that a queue's last checkpoint can pass the horizon while it is idle. */
export function writeCheckpoint(disk: Disk, checkpoint: Checkpoint): void {
  const { seq, history } = checkpoint.head;
  writeRow(disk, "checkpoints", { id: seq, at: history.activeAt }, JSON.stringify(checkpoint));
}

export function readCheckpoint(disk: Disk, id: number): Checkpoint {
  const row = id === NEWEST ? disk.floor("checkpoints", id) : exactRow(disk, "checkpoints", id);
  if (row === undefined) throw new StorageError("The queue has no checkpoint.");
  const checkpoint = parseRow<Checkpoint>("checkpoints", row);
  if (checkpoint.format > FORMAT) {
    const problem = `This queue is stored in format ${checkpoint.format}, and this Foldq reads up to ${FORMAT}.`;
    throw new NewerFormatError(`${problem} Upgrade Foldq to open it.`);
  }
  return checkpoint;
}
