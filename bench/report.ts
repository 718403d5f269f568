import { availableParallelism, cpus, totalmem, type } from "node:os";

export interface Target {
  text: string;
  isMet(value: number): boolean;
}

export interface Figure {
  name: string;
  value: number;
  unit: string;
  target?: Target;
  note?: string;
}

export const atLeast = (bound: number): Target => ({ text: `at least ${bound}`, isMet: (value) => value >= bound });
export const atMost = (bound: number): Target => ({ text: `at most ${bound}`, isMet: (value) => value <= bound });
export const under = (bound: number): Target => ({ text: `under ${bound}`, isMet: (value) => value < bound });

export function formatted(value: number): string {
  return value.toLocaleString("en-US", value >= 100 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 3 });
}

export function hardware(): string {
  const processor = `${availableParallelism()} cores of ${cpus()[0]?.model.trim() ?? "an unknown processor"}`;
  return `${processor}, ${Math.round(totalmem() / 2 ** 30)} GiB, ${type()} ${process.arch}, Node ${process.version}`;
}

export function table(figures: Figure[]): string {
  const heading = ["What", "Figure", "Target", "Result", ""];
  const lines = figures.map(({ name, value, unit, target, note }) => [
    name,
    `${formatted(value)} ${unit}`,
    target?.text ?? "",
    target ? (target.isMet(value) ? "met" : "MISSED") : "",
    note ?? "",
  ]);
  const all = [heading, ...lines];
  const widths = heading.map((_, column) => Math.max(...all.map((cells) => cells[column]?.length ?? 0)));
  const aligned = (cells: string[]) => cells.map((cell, column) => cell.padEnd(widths[column] ?? 0)).join("   ");
  return all.map((cells) => aligned(cells).trimEnd()).join("\n");
}
