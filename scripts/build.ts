import { mkdir, readFile, rename, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { type BuildOptions, build } from "esbuild";
import { parse } from "smol-toml";
// The Worker imports what this writes.
import "./console.ts";

const root = join(import.meta.dirname, "..");
const dist = join(root, "dist");

/** Other builds, and servers that are starting, may be at the same file: none may see half of it. */
async function publish(name: string, contents: Uint8Array | string, mode = 0o644): Promise<void> {
  const draft = join(dist, `.${name}.${process.pid}`);
  await writeFile(draft, contents, { mode });
  await rename(draft, join(dist, name));
}

async function bundle(options: BuildOptions): Promise<Uint8Array> {
  const { outputFiles } = await build({ absWorkingDir: root, bundle: true, format: "esm", ...options, write: false });
  const [output] = outputFiles ?? [];
  if (!output) throw new Error(`esbuild made nothing of ${options.entryPoints}`);
  return output.contents;
}

const wrangler = parse(await readFile(join(root, "wrangler.toml"), "utf8"));

const [worker, cli] = await Promise.all([
  bundle({
    entryPoints: [String(wrangler.main)],
    target: "es2024",
    conditions: ["workerd", "worker", "browser"],
    external: ["cloudflare:*", "node:*"],
  }),
  bundle({ entryPoints: ["client/cli/main.ts"], platform: "node", target: "node20", packages: "external" }),
]);

await mkdir(dist, { recursive: true });
await Promise.all([
  publish("worker.js", worker),
  // The local server reads its compatibility settings and objects from this, so it cannot drift from a deploy.
  publish("worker.json", JSON.stringify(wrangler, null, 2)),
  publish("cli.js", cli, 0o755),
]);
