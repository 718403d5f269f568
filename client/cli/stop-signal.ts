const PARENT_CHECK_MS = 200;
const parentPid = process.ppid;

/** Settles when the user asks this process to stop. From now on no signal ends it: the caller must. */
export function stopSignal(): Promise<undefined> {
  return new Promise((resolve) => {
    const stop = () => resolve(undefined);
    for (const signal of ["SIGINT", "SIGTERM"]) {
      // Miniflare's handler would exit on the spot, before the port is free and the data folder tidy.
      process.removeAllListeners(signal);
      process.on(signal, stop);
    }
    // npm hands a SIGTERM to the shell between us, and some shells die of it without passing it on.
    if (["start", "npx"].includes(process.env.npm_lifecycle_event ?? "")) {
      setInterval(() => process.ppid !== parentPid && stop(), PARENT_CHECK_MS).unref();
    }
  });
}
