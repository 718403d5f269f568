import type { Entry, OrderedMap } from "../core/maps.ts";
import type { Page, Pages } from "./pages.ts";
import { lowerBound, treeGet, treeScan } from "./tree.ts";
import { treeMerge, type Writer } from "./tree-merge.ts";

/**
 * An ordered map: a tree as of the last checkpoint, under a sorted buffer of the changes since. A write reads no
 * page, so memory follows the number of changes and not how widely they scatter.
 */
export class PagedMap<V> implements OrderedMap<V> {
  private keys: string[] = [];
  /** Undefined marks a deletion. */
  private values = new Map<string, V | undefined>();
  /** A stretch known to hold nothing. A queue is read from its front, where the deletions gather. */
  private gapFrom = "";
  private gapTo = "";

  constructor(
    private readonly pages: Pages,
    public root: Page,
  ) {}

  /** The keys written since the last checkpoint, in order. */
  get changedKeys(): readonly string[] {
    return this.keys;
  }

  get(key: string): V | undefined {
    const value = this.values.get(key);
    if (value !== undefined || this.values.has(key)) return value;
    return treeGet(this.pages, this.root, key) as V | undefined;
  }

  set(key: string, value: V): void {
    this.write(key, value);
    if (key < this.gapTo && key >= this.gapFrom) this.gapTo = key;
  }

  delete(key: string): void {
    this.write(key, undefined);
  }

  range(from: string, to: string, limit: number): Entry<V>[] {
    const found: Entry<V>[] = [];
    const startsInGap = from >= this.gapFrom && from < this.gapTo;
    const start = startsInGap ? this.gapTo : from;
    if (limit <= 0 || start >= to) return found;

    const { keys, values } = this;
    const firstChange = lowerBound(keys, start);
    let next = firstChange;
    const takeChangesBefore = (end: string) => {
      for (; next < keys.length && found.length < limit && (keys[next] as string) < end; next++) {
        const key = keys[next] as string;
        const value = values.get(key);
        if (value !== undefined) found.push([key, value]);
      }
    };
    treeScan(this.pages, this.root, start, to, (key, value) => {
      takeChangesBefore(key);
      if (found.length < limit && keys[next] !== key) found.push([key, value as V]);
      return found.length < limit;
    });
    takeChangesBefore(to);

    const metDeletions = next - firstChange > found.length;
    if (startsInGap || metDeletions) {
      if (!startsInGap) this.gapFrom = from;
      this.gapTo = found[0]?.[0] ?? to;
    }
    return found;
  }

  /** The keys in the tree's root and in the pages that `isWanted`, where every page above them is too. */
  keysUnder(isWanted: (id: number) => boolean, page = this.root): string[] {
    if (page.height === 0) return page.keys;
    return (page.values as number[]).filter(isWanted).flatMap((id) => this.keysUnder(isWanted, this.pages.read(id)));
  }

  /** Moves the buffered changes into the tree. */
  checkpoint(writer: Writer): void {
    this.root = treeMerge(writer, this.root, { keys: this.keys, values: this.values });
    this.keys = [];
    this.values = new Map();
  }

  private write(key: string, value: V | undefined): void {
    const { keys, values } = this;
    values.set(key, value);
    if (values.size === keys.length) return;
    if (keys.length === 0 || key > (keys[keys.length - 1] as string)) keys.push(key);
    else keys.splice(lowerBound(keys, key), 0, key);
  }
}
