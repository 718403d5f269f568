import { stat, writeFile } from "node:fs/promises";
import { userInfo } from "node:os";
import { join } from "node:path";
import { type Broker, overTcp } from "../mqtt/link.ts";
import { freePort, type Run } from "../run.ts";
import { startProgram } from "./program.ts";

/** A Mosquitto of the benchmark's own, on plain TCP, where it is fastest. */
export async function startMosquitto(run: Run, { isSaving }: { isSaving: boolean }): Promise<Broker> {
  const [host, port, folder] = ["127.0.0.1", await freePort(), await run.folder()];
  const settings = {
    listener: `${port} ${host}`,
    allow_anonymous: true,
    // Started by root, it would become a user who cannot write to the folder.
    user: userInfo().username,
    connection_messages: false,
    set_tcp_nodelay: true,
    max_inflight_messages: 1000,
    max_queued_messages: 0,
    persistence: isSaving,
    persistence_location: `${folder}/`,
    autosave_on_changes: true,
    autosave_interval: 1,
  };
  const file = join(folder, "mosquitto.conf");
  const lines = Object.entries(settings).map(([name, value]) => `${name} ${value}\n`);
  await writeFile(file, lines.join(""));
  const log = await startProgram(run, "mosquitto", ["-c", file], /version \S+ running/);
  return {
    name: `Mosquitto ${/version (\S+)/.exec(log)?.[1]}, ${isSaving ? "saving on each change" : "no persistence"}`,
    dial: (listener) => overTcp(host, port, listener),
    savedBytes: isSaving ? async () => (await stat(join(folder, "mosquitto.db"))).size : undefined,
  };
}
