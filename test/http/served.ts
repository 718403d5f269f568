import { afterAll, beforeAll, expect } from "vitest";
import { startTestServer } from "../support/server.ts";
import { contractOf } from "./contract.ts";

export const many = (count) => Array.from({ length: count }, (_, i) => `m${i}`);

export const bodiesOf = (messages) => messages.map(({ body }) => body);

export const receiptsOf = (messages) => messages.map(({ receipt }) => receipt);

export const refusal = (status, code, words = "") => ({
  status,
  json: { error: { code, message: expect.stringContaining(words) } },
});

export function accepted({ status, json, text }) {
  if (status >= 300) throw new Error(`Refused with ${status}: ${text}`);
  return json;
}

/** One real server for a whole test file. Every reply to `call` is held to the server's own OpenAPI document. */
export function useServer(options = {}) {
  let server = null;
  let checkReply = null;
  let queuesMade = 0;
  beforeAll(async () => {
    server = await startTestServer(options);
    checkReply = contractOf(accepted(await server.call("GET", "/openapi.json")));
  });
  afterAll(() => server?.stop());

  async function call(method, path, body?, more?) {
    const reply = await server.call(method, path, body, more);
    checkReply(method, path, reply);
    return reply;
  }

  return {
    call,
    origin: () => server.url,
    token: () => server.token,
    queue: (settings = {}, name = `q${++queuesMade}`) => createQueue({ call }, name, settings),
    key: async (fields) => accepted(await call("POST", "/v1/keys", { name: "app", queues: ["*"], ...fields })),
    advance: async (advanceMs) => accepted(await call("POST", "/v1/clock", { advanceMs })).now,
  };
}

export async function createQueue(server, name, settings = {}) {
  const queue = new HttpQueue(server, name);
  accepted(await queue.call("PUT", "", settings));
  return queue;
}

/** A queue as a client sees it. `call` gives the whole reply, and the rest throw on a refusal. */
export class HttpQueue {
  constructor(server, name, token?) {
    Object.assign(this, { server, name, token, path: `/v1/queues/${name}` });
  }

  as({ token }) {
    return new HttpQueue(this.server, this.name, token);
  }

  call(method, path = "", body?, options?) {
    return this.server.call(method, this.path + path, body, { token: this.token, ...options });
  }

  async get(path = "") {
    return accepted(await this.call("GET", path));
  }

  async post(path, body?) {
    return accepted(await this.call("POST", path, body));
  }

  async subscribe(name, settings = {}) {
    return accepted(await this.call("PUT", `/subscriptions/${name}`, settings));
  }

  /** Bodies or whole messages. */
  async send(...wanted) {
    const messages = wanted.map((each) => (typeof each === "string" ? { body: each } : each));
    return (await this.post("/send", { messages })).results;
  }

  async receive(options = {}) {
    return (await this.receiveAll({ ...options, max: 1 }))[0];
  }

  async receiveAll(options = {}) {
    return (await this.post("/receive", { max: 1000, ...options })).messages;
  }

  /** Receives up to 1,000 and dead-letters them. */
  async rejectAll(options = {}) {
    const receipts = receiptsOf(await this.receiveAll(options));
    await this.post("/nack", { receipts, deadLetter: true, reason: "no good" });
  }

  async counts() {
    return (await this.get()).counts;
  }

  async events(query = "") {
    return (await this.pages("events", `limit=1000&${query}`)).flat();
  }

  async messages(query = "") {
    return (await this.pages("messages", `limit=1000&${query}`)).flat();
  }

  pages(list, query) {
    return pagesOf(this.server, `${this.path}/${list}?${query}`, list, this.token);
  }
}

/** The items of each page of a list, to its end. */
export async function pagesOf(server, path, list, token?) {
  const pages = [];
  for (let after = ""; ; ) {
    const page = accepted(await server.call("GET", path + after, undefined, { token }));
    pages.push(page[list]);
    if (page.next === null) return pages;
    after = `&after=${encodeURIComponent(page.next)}`;
  }
}
