/** A cache bounded by the total weight of its entries. The one least recently used goes first. */
export class Cache<K, V> {
  private readonly entries = new Map<K, { value: V; weight: number }>();
  private newest: K | undefined;
  private weight = 0;

  constructor(
    private readonly maxWeight: number,
    private readonly onEvict?: (value: V) => void,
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
  }

  delete(key: K): void {
    const entry = this.entries.get(key);
    if (entry === undefined) return;
    this.entries.delete(key);
    this.weight -= entry.weight;
    this.onEvict?.(entry.value);
  }
}
