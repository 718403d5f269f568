import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { Redis } from "ioredis";
import { BenchError, freePort, type Run } from "../run.ts";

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
  const child = spawn("redis-server", flags, { stdio: ["ignore", "pipe", "inherit"] });
  await once(child, "spawn").catch((error) => {
    throw new BenchError(`Cannot run redis-server (${error.code}). On Debian, get it with: apt install redis-server`);
  });
  const exited = once(child, "exit");
  run.defer(() => child.kill("SIGKILL") && exited);

  let log = "";
  for await (const line of createInterface(child.stdout)) {
    log += `${line}\n`;
    if (!line.includes("Ready to accept connections")) continue;
    child.stdout.resume();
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
  throw new BenchError(`redis-server ended before it was ready:\n${log}`);
}
