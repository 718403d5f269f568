/** What scripts/console.ts writes. */

export const page: string;
export const assets: Record<string, { type: string; text: string }>;
