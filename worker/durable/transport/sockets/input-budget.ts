import type { Connection } from "./connection.ts";

/** What all sockets together may have received and not yet handled. */
const BUDGET_BYTES = 24 * 1024 * 1024;

/** Closing one that holds less would free too little to be worth a reconnect. */
const LET_OFF_BYTES = 1024;

/** Keeps the sockets' unhandled input within the object's memory. */
export class InputBudget {
  private readonly held = new Map<Connection, number>();
  private totalBytes = 0;

  account(connection: Connection): void {
    const bytes = connection.ending ? 0 : connection.bufferedBytes;
    this.totalBytes += bytes - (this.held.get(connection) ?? 0);
    if (bytes > 0) this.held.set(connection, bytes);
    else this.held.delete(connection);
  }

  /** Who must go, now that `latest` has taken in more: those that have not logged in, and then the largest. */
  excess(latest: Connection): Connection[] {
    this.account(latest);
    let overBytes = this.totalBytes - BUDGET_BYTES;
    if (overBytes <= 0 || latest.bufferedBytes < LET_OFF_BYTES) return [];
    const rank = ({ state }: Connection) => (state.identity ? 1 : 0);
    const ordered = [...this.held].sort(([a, aBytes], [b, bBytes]) => rank(a) - rank(b) || bBytes - aBytes);
    const chosen: Connection[] = [];
    for (const [connection, bytes] of ordered) {
      if (overBytes <= 0) break;
      if (bytes < LET_OFF_BYTES) continue;
      chosen.push(connection);
      overBytes -= bytes;
    }
    return chosen;
  }
}
