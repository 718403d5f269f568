import { AsyncLocalStorage } from "node:async_hooks";
import { type ChildProcess, spawn } from "node:child_process";
import { subscribe, unsubscribe } from "node:diagnostics_channel";

// Its input closes when this process ends, even by SIGKILL, which no handler here could see.
const WATCHDOG = 'process.stdin.on("close", () => process.kill(Number(process.argv[1]), "SIGKILL")).resume()';

export interface WorkerdProcess {
  pid: number;
  /** Settles when the process has gone, with its signal or exit code. */
  exited: Promise<string>;
  kill(): void;
}

/** Runs `start`, and finds the workerd that it spawns, which miniflare keeps to itself. It cannot outlive us. */
export async function captureWorkerd<T>(start: () => Promise<T>): Promise<[T, WorkerdProcess]> {
  // Tells our child from that of another server that is starting at the same moment.
  const inStart = new AsyncLocalStorage<true>();
  let workerd: WorkerdProcess | undefined;
  const onChild = (message: unknown) => {
    if (!inStart.getStore()) return;
    const child = (message as { process: ChildProcess }).process;
    child.once("spawn", () => {
      if (child.pid !== undefined && child.spawnargs[1] === "serve") workerd = supervise(child, child.pid);
    });
  };

  subscribe("child_process", onChild);
  try {
    const started = await inStart.run(true, start);
    if (!workerd) throw new Error("miniflare started without spawning workerd");
    return [started, workerd];
  } finally {
    unsubscribe("child_process", onChild);
    inStart.disable();
  }
}

function supervise(child: ChildProcess, pid: number): WorkerdProcess {
  const watchdog = spawn(process.execPath, ["-e", WATCHDOG, String(pid)], {
    stdio: ["pipe", "ignore", "ignore"],
    env: { ...process.env, NODE_OPTIONS: "" },
  });
  const exited = new Promise<string>((resolve) => {
    child.once("exit", (code, signal) => {
      // The id may now go to some other process, which the watchdog must not touch.
      watchdog.kill("SIGKILL");
      resolve(signal ?? `exit code ${code}`);
    });
  });
  // On SIGTERM workerd waits for its sockets, perhaps for ever. All that it has confirmed is on disk already.
  return { pid, exited, kill: () => child.kill("SIGKILL") };
}
