import { createHash } from "node:crypto";
import { mkdir, readFile, rename, writeFile } from "node:fs/promises";
import { basename, extname, join } from "node:path";
import { build } from "esbuild";

/** Bundles the console into the module that the Worker imports as `#console`. Wrangler runs this before it builds. */

const root = join(import.meta.dirname, "..");
const dist = join(root, "dist");

const TYPES: Record<string, string> = { ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml" };

const { outputFiles } = await build({
  absWorkingDir: join(root, "worker/console"),
  entryPoints: ["main.tsx", "style.css", "icon.svg"],
  loader: { ".svg": "copy" },
  bundle: true,
  minify: true,
  format: "esm",
  target: "es2022",
  outdir: dist,
  write: false,
});

let page = await readFile(join(root, "worker/console/index.html"), "utf8");
const assets: Record<string, { type: string; text: string }> = {};
for (const { path, text } of outputFiles) {
  // A name that changes with the contents lets browsers keep the file for good.
  const name = `${createHash("sha256").update(text).digest("hex").slice(0, 12)}-${basename(path)}`;
  assets[name] = { type: TYPES[extname(path)] ?? "text/plain", text };
  page = page.replaceAll(`"${basename(path)}"`, `"/console/assets/${name}"`);
}

// Another build may be reading it.
const draft = join(dist, `.console.js.${process.pid}`);
await mkdir(dist, { recursive: true });
await writeFile(
  draft,
  `export const page = ${JSON.stringify(page)};\nexport const assets = ${JSON.stringify(assets)};\n`,
);
await rename(draft, join(dist, "console.js"));
