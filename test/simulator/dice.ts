import { createHash } from "node:crypto";

/** All of a run's chance, from its seed. */
export class Dice {
  private block = Buffer.alloc(0);
  private offset = 0;
  private blocks = 0;

  constructor(private readonly seed: number) {}

  /** From 0 up to 1. */
  fraction(): number {
    if (this.offset === this.block.length) {
      this.block = createHash("shake128", { outputLength: 4096 })
        .update(`${this.seed} ${this.blocks++}`)
        .digest();
      this.offset = 0;
    }
    this.offset += 4;
    return this.block.readUInt32BE(this.offset - 4) / 2 ** 32;
  }

  /** Both ends included. */
  between(low: number, high: number): number {
    return low + Math.floor(this.fraction() * (high - low + 1));
  }

  chance(share: number): boolean {
    return this.fraction() < share;
  }

  pick<T>(choices: readonly T[]): T {
    return choices[this.between(0, choices.length - 1)];
  }

  several<T>(most: number, make: () => T): T[] {
    return Array.from({ length: this.between(1, most) }, make);
  }

  bytes(length: number): Uint8Array {
    return Uint8Array.from({ length }, () => this.between(0, 255));
  }

  /** An object that has each of the fields with the chance `share`, and one of that field's choices as its value. */
  someOf(share: number, fields: Record<string, readonly unknown[]>) {
    const chosen = Object.entries(fields).filter(() => this.chance(share));
    return Object.fromEntries(chosen.map(([name, choices]) => [name, this.pick(choices)]));
  }
}
