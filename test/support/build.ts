import { spawnSync } from "node:child_process";
import { join } from "node:path";

/** Vitest's global setup: the tests that start a server run what is in dist/. */
export function setup() {
  const root = join(import.meta.dirname, "../..");
  const { status, stderr } = spawnSync(process.execPath, ["--import", "tsx", "scripts/build.ts"], { cwd: root });
  if (status !== 0) throw new Error(`The build failed:\n${stderr}`);
}
