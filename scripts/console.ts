import { createHash } from "node:crypto";
import { readFile } from "node:fs/promises";
import { basename, extname, join } from "node:path";
import { build } from "esbuild";
import { dist, publish, root } from "./dist.ts";

/** Bundles the console into the module that the Worker imports as `#console`. Wrangler runs this before it builds. */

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

await publish(
  "console.js",
  `export const page = ${JSON.stringify(page)};\nexport const assets = ${JSON.stringify(assets)};\n`,
);
