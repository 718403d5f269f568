import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { Command } from "commander";
import { parsePort } from "../../client/cli/flags.ts";
import { stopSignal } from "../../client/cli/stop-signal.ts";
import { ServerError } from "../../client/server/errors.ts";
import { startServer } from "../../client/server/index.ts";
import { photos } from "./photos.ts";
import { sensors } from "./sensors.ts";
import { Stage } from "./stage.ts";

/** A demo that is forgotten must not fill the disk. */
const MINUTES = 60;

/** Nobody consumes these, which the console says. */
async function invoices(stage: Stage): Promise<void> {
  for (let number = 1001; ; number++) {
    const body = { invoice: number, totalCents: 500 * (1 + (number % 37)) };
    await stage.call("POST", "queues/invoices/send", { messages: [{ body }] });
    await stage.pause(15_000);
  }
}

async function demo(port: number, dataDir: string): Promise<void> {
  const server = await startServer({ port, dataDir });
  const ending = new AbortController();
  const stage = new Stage(server.url, server.token, ending.signal);
  const stopAsked = stopSignal();
  try {
    for (const name of ["photos", "sensors", "invoices"]) await stage.call("PUT", `queues/${name}`);
    console.log(`Open ${server.url}/console and sign in with ${server.token}\n`);
    console.log(`Press Ctrl-C to stop, or it stops in ${MINUTES} minutes. Its data is then erased.`);
    const timeUp = setTimeout(MINUTES * 60_000, undefined, { ref: false });
    await Promise.race([stopAsked, timeUp, Promise.all([photos(stage), sensors(stage), invoices(stage)])]);
  } finally {
    ending.abort();
    await server.stop();
  }
}

const { port } = new Command("npm run demo --")
  .description("run Foldq with a photo burst and a few sensors, to look at in the console")
  .option("--port <port>", "port to listen on; 0 takes any free one", parsePort, 8787)
  .parse()
  .opts<{ port: number }>();

const dataDir = await mkdtemp(join(tmpdir(), "foldq-demo-"));
try {
  await demo(port, dataDir);
} catch (error) {
  console.error(error instanceof ServerError ? error.message : error);
  process.exitCode = 1;
} finally {
  await rm(dataDir, { recursive: true, force: true });
}
// An MQTT publish that was under way when the server stopped would wait for its answer for ever.
process.exit();
