import { setTimeout } from "node:timers/promises";

export interface Received {
  receipt: string;
  receives: number;
  headers: Record<string, string>;
}

/** What the demo's scenes share: a server, and a signal that ends them all. */
export class Stage {
  constructor(
    readonly url: string,
    private readonly token: string,
    private readonly signal: AbortSignal,
  ) {}

  async call<T>(method: string, path: string, body: object = {}, token = this.token): Promise<T> {
    const headers = { authorization: `Bearer ${token}` };
    const response = await fetch(`${this.url}/v1/${path}`, { method, headers, body: JSON.stringify(body) });
    if (!response.ok) throw new Error(`${method} ${path} was refused: ${await response.text()}`);
    return (await response.json()) as T;
  }

  async key(name: string, queue: string, actions: string[], limits: object = {}): Promise<string> {
    return (await this.call<{ token: string }>("POST", "keys", { name, queues: [queue], actions, ...limits })).token;
  }

  /** Waits for about this long, so that the scenes do not march in step. It throws once the demo is over. */
  pause(ms: number): Promise<void> {
    return setTimeout(ms * (0.7 + 0.6 * Math.random()), undefined, { signal: this.signal });
  }

  /** Works messages one at a time. `work` gives the reason that one failed, if it did. */
  async consume(queue: string, consumer: string, work: (message: Received) => Promise<string | undefined>) {
    while (!this.signal.aborted) {
      const { messages } = await this.call<{ messages: Received[] }>("POST", `queues/${queue}/receive`, {
        consumer,
        waitMs: 20_000,
      });
      for (const message of messages) {
        const reason = await work(message);
        await this.call("POST", `queues/${queue}/${reason ? "nack" : "ack"}`, { receipts: [message.receipt], reason });
      }
    }
  }
}
