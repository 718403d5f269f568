import { mkdir, rename, writeFile } from "node:fs/promises";
import { join } from "node:path";

export const root = join(import.meta.dirname, "..");
export const dist = join(root, "dist");

/** Other builds, and servers that are starting, may be at the same file: none may see half of it. */
export async function publish(name: string, contents: Uint8Array | string): Promise<string> {
  const draft = join(dist, `.${name}.${process.pid}`);
  await mkdir(dist, { recursive: true });
  await writeFile(draft, contents, { mode: name === "cli.js" ? 0o755 : 0o644 });
  await rename(draft, join(dist, name));
  return name;
}
