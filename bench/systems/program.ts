import { spawn } from "node:child_process";
import { once } from "node:events";
import { delimiter } from "node:path";
import { BenchError, type Run } from "../run.ts";

/** Runs the server of the Debian package of that name until the section ends. Gives its log up to `ready`. */
export async function startProgram(run: Run, name: string, flags: string[], ready: RegExp): Promise<string> {
  // Debian puts some servers where only root's PATH looks.
  const env = { ...process.env, PATH: [process.env.PATH, "/usr/sbin"].join(delimiter) };
  const child = spawn(name, flags, { env, stdio: ["ignore", "pipe", "pipe"] });
  await once(child, "spawn").catch((error) => {
    throw new BenchError(`Cannot run ${name} (${error.code}). On Debian, get it with: apt install ${name}`);
  });
  const closed = once(child, "close");
  run.defer(() => child.kill("SIGKILL") && closed);

  return await new Promise((resolve, reject) => {
    let log = "";
    const read = (chunk: Buffer) => {
      if (ready.test(log)) return;
      log += chunk;
      if (ready.test(log)) resolve(log);
    };
    child.stdout.on("data", read);
    child.stderr.on("data", read);
    closed.then(() => reject(new BenchError(`${name} ended before it was ready:\n${log}`)), reject);
  });
}
