import type { Command } from "commander";
import { DEFAULT_DATA_DIR } from "../../server/data-folder.ts";
import { ServerError } from "../../server/errors.ts";
import { parsePort, parseText } from "../flags.ts";
import { stopSignal } from "../stop-signal.ts";
import { welcome } from "../welcome.ts";

interface ServeFlags {
  port: number;
  host: string;
  data: string;
  manualClock?: boolean;
}

export function addServe(program: Command): void {
  program
    .command("serve")
    .description("run Foldq on this machine, with its data on disk")
    .option("--port <port>", "port to listen on; 0 takes any free one", parsePort, 8787)
    .option("--host <address>", "address to listen on", parseText, "127.0.0.1")
    .option("--data <folder>", "folder that holds the queues", parseText, DEFAULT_DATA_DIR)
    .option("--manual-clock", "time stands still until POST /v1/clock")
    .addHelpText(
      "after",
      "\nThe admin token is FOLDQ_ADMIN_TOKEN. Without it, one is made and kept in the data folder.",
    )
    .action(serve);
}

async function serve({ port, host, data, manualClock }: ServeFlags): Promise<void> {
  // Miniflare is slow to load, and no other command needs it.
  const { startServer } = await import("../../server/index.ts");
  const server = await startServer({ port, host, dataDir: data, manualClock });
  const stopAsked = stopSignal();
  console.log(welcome(server));

  const death = await Promise.race([stopAsked, server.exited]);
  await server.stop();
  if (death)
    throw new ServerError(`workerd ended unexpectedly (${death}). Start again to go on from the data on disk.`);
}
