import { readFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { dirname } from "node:path";
import { Miniflare, type MiniflareOptions } from "miniflare";
import { portTaken } from "./address.ts";
import { errorCode } from "./errors.ts";

export interface RuntimeOptions {
  host: string;
  port: number;
  objectsDir: string;
  bindings: Record<string, string>;
  inspectorPort?: number;
}

/** What a queue has cost since it woke, in rows as Cloudflare bills them, and what it stores now. */
export interface Usage {
  rowsRead: number;
  rowsWritten: number;
  sizeBytes: number;
}

export interface Runtime {
  url: string;
  usage(queue: string): Promise<Usage>;
  dispose(): Promise<void>;
}

/** What is used here of wrangler.toml, which the build copies to dist/worker.json. */
interface WranglerConfig {
  compatibility_date: string;
  compatibility_flags: string[];
  durable_objects: { bindings: { name: string; class_name: string }[] };
}

/** Runs the built Worker. No other file knows miniflare, whose options change shape between major versions. */
export async function startMiniflare(options: RuntimeOptions): Promise<Runtime> {
  const miniflare = new Miniflare(await miniflareOptions(options));
  try {
    const { origin } = await miniflare.unsafeGetDirectURL();
    return { url: origin, usage: (queue) => usageOf(miniflare, queue), dispose: () => miniflare.dispose() };
  } catch (error) {
    // This cleans up, and then throws the same error again.
    await miniflare.dispose().catch(() => {});
    throw errorCode(error) === "ERR_ADDRESS_IN_USE" && !options.inspectorPort
      ? portTaken(options.host, options.port)
      : error;
  }
}

async function usageOf(miniflare: Miniflare, queue: string): Promise<Usage> {
  const queues = await miniflare.getDurableObjectNamespace("QUEUES");
  const stub = queues.get(queues.idFromName(queue)) as unknown as { usage(): Promise<Usage> };
  const { rowsRead, rowsWritten, sizeBytes } = await stub.usage();
  return { rowsRead, rowsWritten, sizeBytes };
}

async function miniflareOptions(options: RuntimeOptions): Promise<MiniflareOptions> {
  const { resolve } = createRequire(import.meta.url);
  const script = resolve("#dist/worker.js");
  const config: WranglerConfig = JSON.parse(await readFile(resolve("#dist/worker.json"), "utf8"));
  return {
    // The name is part of every object's id: under another, a data folder would look empty.
    name: "foldq",
    modules: [{ type: "ESModule", path: script }],
    modulesRoot: dirname(script),
    compatibilityDate: config.compatibility_date,
    compatibilityFlags: config.compatibility_flags,
    bindings: options.bindings,
    durableObjects: Object.fromEntries(
      config.durable_objects.bindings.map(({ name, class_name }) => [name, { className: class_name, useSQLite: true }]),
    ),
    durableObjectsPersist: options.objectsDir,
    // Miniflare's own port puts another Worker in the way, which is slow. Clients reach ours directly.
    host: "127.0.0.1",
    port: 0,
    unsafeDirectSockets: [{ host: options.host, port: options.port }],
    inspectorPort: options.inspectorPort,
    // Otherwise miniflare downloads a `request.cf` object.
    cf: false,
  };
}
