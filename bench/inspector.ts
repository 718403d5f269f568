import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { WebSocket } from "ws";
import { BenchError } from "./run.ts";

const PROMPT_EVERY_MS = 10;
const ANSWER_WITHIN_MS = 60_000;

interface HeapUsage {
  usedSize: number;
  /** Array buffers and external strings. */
  backingStorageSize: number;
}

/** Weighs the Worker's isolate through workerd's DevTools inspector. */
export class Inspector {
  private lastId = 0;

  private constructor(
    private readonly socket: WebSocket,
    private readonly runWorker: () => Promise<unknown>,
  ) {
    socket.on("message", (data) => {
      const { id, ...answer } = JSON.parse(String(data));
      if (id !== undefined) socket.emit(`answer ${id}`, answer);
    });
  }

  static async attach(port: number, runWorker: () => Promise<unknown>): Promise<Inspector> {
    const socket = new WebSocket(`ws://127.0.0.1:${port}/core:user:foldq`);
    await once(socket, "open");
    return new Inspector(socket, runWorker);
  }

  /** What survives a full collection. Call it between requests, or their garbage is counted too. */
  async liveBytes(): Promise<number> {
    let isCollecting = true;
    const collected = this.call("HeapProfiler.collectGarbage").finally(() => {
      isCollecting = false;
    });
    // The collection is a task, and workerd runs V8's tasks only when the Worker runs.
    const prompt = async () => {
      for (; isCollecting; await sleep(PROMPT_EVERY_MS)) await this.runWorker();
    };
    const [heap] = await Promise.all([collected.then(() => this.call<HeapUsage>("Runtime.getHeapUsage")), prompt()]);
    return heap.usedSize + heap.backingStorageSize;
  }

  close(): void {
    this.socket.terminate();
  }

  private async call<T>(method: string): Promise<T> {
    const id = ++this.lastId;
    this.socket.send(JSON.stringify({ id, method }));
    const [{ result, error }] = await once(this.socket, `answer ${id}`, {
      signal: AbortSignal.timeout(ANSWER_WITHIN_MS),
    });
    if (error) throw new BenchError(`workerd's inspector refused ${method}: ${error.message}`);
    return result;
  }
}
