import { once } from "node:events";
import { text } from "node:stream/consumers";
import { onTestFinished } from "vitest";
import WebSocket from "ws";
import { useServer } from "../http/served.ts";

export const error = (code) => ({ op: "error", error: { code } });

/** A server with a manual clock, and sockets to its queues. */
export function useSocketServer() {
  const server = useServer({ manualClock: true });
  const open = (queue, options = {}) => openSocket(server.origin(), queue.name, { token: server.token(), ...options });
  return {
    ...server,
    open,
    consumer: async (queue, subscribe = {}, options = {}) => (await open(queue, options)).subscribe(subscribe),
  };
}

export async function consumerNamed(queue, name) {
  return (await queue.pages("consumers", "limit=1000")).flat().find((each) => each.name === name);
}

/** Rejects with `{status, json}` if the upgrade is refused. The socket is dropped when the test ends. */
export function openSocket(origin, queue, { token, query = "", protocols = [], headers = {} }) {
  const ws = new WebSocket(`${origin.replace("http", "ws")}/v1/queues/${queue}/ws${query}`, protocols, {
    headers: token ? { authorization: `Bearer ${token}`, ...headers } : headers,
  });
  const socket = new JsonSocket(ws);
  onTestFinished(() => ws.terminate());
  return new Promise((resolve, reject) => {
    ws.on("upgrade", (response) => Object.assign(socket, { response }));
    ws.on("open", () => resolve(socket));
    ws.on("error", reject);
    ws.on("unexpected-response", async (_, response) => {
      reject({ status: response.statusCode, json: JSON.parse(await text(response)) });
    });
  });
}

class JsonSocket {
  /** What has come and not been asked for. */
  frames = [];
  largestFrameBytes = 0;
  refs = 0;

  constructor(ws) {
    this.ws = ws.setMaxListeners(0);
    ws.on("message", (data) => {
      this.largestFrameBytes = Math.max(this.largestFrameBytes, data.length);
      this.frames.push(String(data) === "pong" ? { op: "pong" } : JSON.parse(data));
      ws.emit("news");
    });
    this.closed = new Promise((resolve) => {
      ws.on("close", (code, reason) => {
        resolve({ code, reason: String(reason) });
        ws.emit("news");
      });
    });
  }

  /** Takes the first frame that fits, waiting for it if need be. */
  async next(fits = (_) => true) {
    for (;;) {
      const index = this.frames.findIndex(fits);
      if (index >= 0) return this.frames.splice(index, 1)[0];
      if (this.ws.readyState === WebSocket.CLOSED) throw new Error(`Closed: ${JSON.stringify(await this.closed)}`);
      await once(this.ws, "news");
    }
  }

  call(op, fields = {}) {
    const ref = `r${++this.refs}`;
    this.ws.send(JSON.stringify({ op, ref, ...fields }));
    return this.next((frame) => frame.ref === ref);
  }

  /** Sends text or bytes as they are, and gives the next frame. */
  raw(data) {
    this.ws.send(data);
    return this.next();
  }

  ping() {
    this.ws.send("ping");
    return this.next(({ op }) => op === "pong");
  }

  async subscribe(fields = {}) {
    const reply = await this.call("subscribe", fields);
    if (reply.op !== "ok") throw new Error(`Refused: ${JSON.stringify(reply)}`);
    return this;
  }

  ack(...messages) {
    return this.call("ack", { receipts: messages.map(({ receipt }) => receipt) });
  }

  /** Waits for deliveries until it has at least `count`. */
  async take(count = 1) {
    const messages = [];
    while (messages.length < count) messages.push(...(await this.next(({ op }) => op === "deliver")).messages);
    return messages;
  }

  /** All that has been pushed so far, which a round trip through the queue brings in. It counts as being heard. */
  async pushed() {
    await this.call("ack", { receipts: ["none"] });
    await this.call("ack", { receipts: ["none"] });
    const messages = this.frames.flatMap((frame) => frame.messages ?? []);
    this.frames = this.frames.filter(({ op }) => op !== "deliver");
    return messages;
  }

  /** Tailed events, up to the end of the frame that has one of this type. */
  async eventsUntil(type) {
    const events = [];
    while (!events.some((each) => each.type === type))
      events.push(...(await this.next(({ op }) => op === "events")).events);
    return events;
  }

  close() {
    this.ws.close(1000);
    return this.closed;
  }
}
