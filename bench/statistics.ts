const ascending = (values: number[]) => values.toSorted((a, b) => a - b);

export function median(values: number[]): number {
  return ascending(values)[values.length >> 1] ?? Number.NaN;
}

/** By nearest rank, so it is always one of the values. */
export function percentile(values: number[], percent: number): number {
  return ascending(values)[Math.ceil((values.length * percent) / 100) - 1] ?? Number.NaN;
}
