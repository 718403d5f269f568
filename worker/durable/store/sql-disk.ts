import { type Disk, type Mark, type Row, TABLES, type Table } from "./disk.ts";

type Columns<T> = { [Name in keyof T]: T[Name] };

/** A Durable Object's SQLite as a `Disk`. It counts rows as Cloudflare bills them. */
export class SqlDisk implements Disk {
  rowsRead = 0;
  rowsWritten = 0;

  constructor(private readonly storage: DurableObjectStorage) {}

  exists(): boolean {
    return this.exec("SELECT 1 FROM sqlite_master WHERE name = 'checkpoints'").length > 0;
  }

  create(): void {
    for (const table of TABLES) {
      // The payload comes last, so that reading the other columns never touches it.
      const columns = "id INTEGER PRIMARY KEY, at INTEGER NOT NULL, checksum INTEGER NOT NULL, text TEXT NOT NULL";
      this.exec(`CREATE TABLE ${table} (${columns}, payload BLOB)`);
    }
  }

  insert(table: Table, { id, at, checksum, text }: Row, payload?: Uint8Array): void {
    this.exec(`INSERT INTO ${table} VALUES (?, ?, ?, ?, ?)`, id, at, checksum, text, payload ?? null);
  }

  delete(table: Table, id: number): void {
    this.exec(`DELETE FROM ${table} WHERE id = ?`, id);
  }

  floor(table: Table, id: number): Row | undefined {
    return this.atOrBefore<Columns<Row>>(table, "id, at, checksum, text", id);
  }

  floorMark(table: Table, id: number): Mark | undefined {
    return this.atOrBefore<Columns<Mark>>(table, "id, at", id);
  }

  marks(table: Table, id: number, limit: number): Mark[] {
    return this.exec<Columns<Mark>>(`SELECT id, at FROM ${table} WHERE id >= ? ORDER BY id LIMIT ?`, id, limit);
  }

  payload(id: number): { id: number; payload: Uint8Array | undefined } | undefined {
    const row = this.atOrBefore<{ id: number; payload: ArrayBuffer | null }>("log", "id, payload", id);
    return row && { id: row.id, payload: row.payload ? new Uint8Array(row.payload) : undefined };
  }

  transaction(write: () => void): void {
    this.storage.transactionSync(write);
  }

  sizeBytes(): number {
    return this.storage.sql.databaseSize;
  }

  private atOrBefore<T extends Record<string, SqlStorageValue>>(table: Table, columns: string, id: number) {
    return this.exec<T>(`SELECT ${columns} FROM ${table} WHERE id <= ? ORDER BY id DESC LIMIT 1`, id)[0];
  }

  private exec<T extends Record<string, SqlStorageValue>>(query: string, ...bindings: unknown[]): T[] {
    const cursor = this.storage.sql.exec<T>(query, ...bindings);
    const rows = cursor.toArray();
    this.rowsRead += cursor.rowsRead;
    this.rowsWritten += cursor.rowsWritten;
    return rows;
  }
}
