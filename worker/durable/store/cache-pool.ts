export interface Pooled {
  readonly weight: number;
  clear(): void;
}

/** The caches are added up each time this share of the bound has been put into them. */
const RECKONING_SHARE = 1 / 16;

/** So that a run of small caches is reckoned too, and those that are gone are forgotten. */
const LEAST_WEIGHT = 1000;

/** Bounds many caches together. It holds them weakly, since nothing tells it that an object has been evicted. */
export class CachePool {
  /** The one that was added to longest ago comes first. */
  private readonly caches = new Set<WeakRef<Pooled>>();
  private unreckoned = 0;

  constructor(private readonly maxWeight: number) {}

  grew(cache: WeakRef<Pooled>, weight: number): void {
    const isKnown = this.caches.delete(cache);
    this.caches.add(cache);
    this.unreckoned += isKnown ? weight : Math.max(weight, LEAST_WEIGHT);
    if (this.unreckoned >= this.maxWeight * RECKONING_SHARE) this.reckon(cache);
  }

  private reckon(spared: WeakRef<Pooled>): void {
    this.unreckoned = 0;
    let total = 0;
    for (const reference of [...this.caches].reverse()) {
      const cache = reference.deref();
      total += cache?.weight ?? 0;
      if (cache && (total <= this.maxWeight || reference === spared)) continue;
      cache?.clear();
      this.caches.delete(reference);
    }
  }
}

/** Many queues may share an isolate's 128 MB. This is room for the full caches of four. */
export const ISOLATE = new CachePool(16_000_000);
