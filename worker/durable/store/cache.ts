import { ISOLATE, type Pooled } from "./cache-pool.ts";

/** A cache bounded by the total weight of its entries. The one least recently used goes first. */
export class Cache<K, V> {
  weight = 0;
  private readonly entries = new Map<K, { value: V; weight: number }>();
  private readonly reference = new WeakRef<Pooled>(this);
  private newest: K | undefined;

  constructor(
    private readonly maxWeight: number,
    private readonly onEvict?: (value: V) => void,
    private readonly pool = ISOLATE,
  ) {}

  get(key: K): V | undefined {
    const entry = this.entries.get(key);
    if (entry && key !== this.newest) {
      this.entries.delete(key);
      this.entries.set(key, entry);
      this.newest = key;
    }
    return entry?.value;
  }

  /** The entry just added always stays, however heavy. */
  set(key: K, value: V, weight: number): void {
    this.delete(key);
    for (const oldest of this.entries.keys()) {
      if (this.weight + weight <= this.maxWeight) break;
      this.delete(oldest);
    }
    this.entries.set(key, { value, weight });
    this.weight += weight;
    this.newest = key;
    this.pool.grew(this.reference, weight);
  }

  delete(key: K): void {
    const entry = this.entries.get(key);
    if (entry === undefined) return;
    this.entries.delete(key);
    this.weight -= entry.weight;
    this.onEvict?.(entry.value);
  }

  clear(): void {
    for (const key of this.entries.keys()) this.delete(key);
  }
}
