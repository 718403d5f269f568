import { deepStrictEqual } from "node:assert";

/** Equal as JSON, where an undefined field is an absent one. Equal text is the common case, and much the quicker. */
export function assertSame(what: string, actual: unknown, expected: unknown): void {
  const [actualText, expectedText] = [JSON.stringify(actual ?? null), JSON.stringify(expected ?? null)];
  if (actualText === expectedText) return;
  try {
    deepStrictEqual(JSON.parse(actualText), JSON.parse(expectedText));
  } catch (error) {
    throw new Error(`${what}: ${error.message}`);
  }
}
