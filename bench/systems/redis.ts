import { Redis } from "ioredis";
import { freePort, type Run } from "../run.ts";
import { startProgram } from "./program.ts";

export interface RedisServer {
  version: string;
  connect(): Redis;
}

/** A Redis of the benchmark's own, which like Foldq answers a write only after an fsync. */
export async function startRedis(run: Run): Promise<RedisServer> {
  const [host, port] = ["127.0.0.1", await freePort()];
  const settings = {
    bind: host,
    port,
    dir: await run.folder(),
    appendonly: "yes",
    appendfsync: "always",
    // A snapshot or a rewrite would run on in the background, into another system's round.
    save: "",
    "auto-aof-rewrite-percentage": 0,
  };
  const flags = Object.entries(settings).flatMap(([name, value]) => [`--${name}`, String(value)]);
  const log = await startProgram(run, "redis-server", flags, /Ready to accept connections/);
  return {
    version: /version=([\d.]+)/.exec(log)?.[1] ?? "of unknown version",
    connect() {
      // BullMQ's workers demand this setting.
      const client = new Redis({ host, port, maxRetriesPerRequest: null });
      run.defer(() => client.disconnect());
      return client;
    },
  };
}
