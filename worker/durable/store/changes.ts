export interface Change<V> {
  readonly key: string;
  /** Undefined deletes. */
  value: V | undefined;
  /** The tree does not have this key, so deleting it leaves nothing to store. */
  readonly isNew: boolean;
}

/** Fewer than this are not worth a sweep. */
const LEAST_SWEPT = 256;

/**
 * A map's changes since the last checkpoint, in key order. A queue works through keys in runs, at two places at a
 * time, so a lookup first tries beside the last two. That costs less than hashing each new key would.
 */
export class Changes<V> {
  list: Change<V>[] = [];
  /** Those that came and went. They are swept out in bulk, since removing each would shift the rest. */
  private spent = 0;
  private latest = 0;
  private previous = 0;

  get size(): number {
    return this.list.length - this.spent;
  }

  /** The first index whose key is at least `key`. */
  seek(key: string): number {
    let index = this.beside(this.latest, key);
    if (index < 0) {
      index = this.beside(this.previous, key);
      if (index < 0) index = this.search(key);
      this.previous = this.latest;
    }
    this.latest = index;
    return index;
  }

  find(key: string): Change<V> | undefined {
    if (this.list.length === 0) return undefined;
    const index = this.seek(key);
    const change = index < this.list.length ? this.list[index] : undefined;
    return change?.key === key ? change : undefined;
  }

  write(key: string, value: V | undefined, isNew: boolean): void {
    const { list } = this;
    const index = this.seek(key);
    const change = index < list.length ? list[index] : undefined;
    if (change === undefined) list.push({ key, value, isNew });
    else if (change.key !== key) list.splice(index, 0, { key, value, isNew });
    else this.rewrite(change, value);
  }

  private rewrite(change: Change<V>, value: V | undefined): void {
    if (change.isNew) this.spent += Number(value === undefined) - Number(change.value === undefined);
    change.value = value;
    if (this.spent < LEAST_SWEPT || this.spent < this.size) return;
    this.list = this.list.filter((each) => each.value !== undefined || !each.isNew);
    this.spent = 0;
    this.latest = 0;
    this.previous = 0;
  }

  /** The answer if it is `index` or the one after, and otherwise -1. */
  private beside(index: number, key: string): number {
    const { list } = this;
    if (index < list.length && (list[index] as Change<V>).key < key) {
      return index + 1 === list.length || key <= (list[index + 1] as Change<V>).key ? index + 1 : -1;
    }
    return index === 0 || (list[index - 1] as Change<V>).key < key ? index : -1;
  }

  private search(key: string): number {
    const { list } = this;
    let low = 0;
    let high = list.length;
    while (low < high) {
      const middle = (low + high) >>> 1;
      if ((list[middle] as Change<V>).key < key) low = middle + 1;
      else high = middle;
    }
    return low;
  }
}
