import { Cache } from "./cache.ts";
import { type Disk, exactRow, parseRow, writeRow } from "./disk.ts";

/** A node of a tree. Above the leaves, each value is a child's page id and each key is the least one under it. */
export interface Page {
  height: number;
  keys: string[];
  values: unknown[];
}

/** A parsed entry takes memory beyond its characters, which matters for the short entries of an index. */
const ENTRY_WEIGHT = 16;

/** Pages as rows. A page is written once and never changed, so an old root is an old version of its map. */
export class Pages {
  /** While set, collects the id of each page that is read, from the cache or not. */
  touched: Set<number> | undefined;
  private readonly cache: Cache<number, Page>;

  constructor(
    private readonly disk: Disk,
    public nextId: number,
    cacheChars: number,
  ) {
    this.cache = new Cache(cacheChars);
  }

  read(id: number): Page {
    this.touched?.add(id);
    const cached = this.cache.get(id);
    if (cached) return cached;
    const row = exactRow(this.disk, "pages", id);
    const page = parseRow<Page>("pages", row);
    this.remember(id, page, row.text);
    return page;
  }

  write(page: Page, text: string): number {
    const id = this.nextId++;
    writeRow(this.disk, "pages", { id, at: 0 }, text);
    this.remember(id, page, text);
    return id;
  }

  /** For a page that the present no longer uses. */
  evict(id: number): void {
    this.cache.delete(id);
  }

  private remember(id: number, page: Page, text: string): void {
    this.cache.set(id, page, text.length + page.keys.length * ENTRY_WEIGHT);
  }
}
