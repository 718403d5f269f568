import { afterAll, beforeAll, expect } from "vitest";
import { startTestServer } from "../support/server.ts";
import { RawClient } from "./raw-client.ts";

/** 4 is MQTT 3.1.1. */
export const VERSIONS = [4, 5];

/** One server for a file. Gives `newQueue(settings)`, so that each test has a queue of its own. */
export function useServer(start = () => startTestServer({ manualClock: true })) {
  let server = null;
  let made = 0;
  beforeAll(async () => {
    server = await start();
  });
  afterAll(() => server?.stop());
  return async (settings = {}) => {
    const queue = new Broker(server, `q${++made}`);
    await queue.call("PUT", "", settings);
    return queue;
  };
}

/** A queue, as its MQTT clients and its operator see it. */
class Broker {
  constructor(server, name) {
    this.server = server;
    this.name = name;
    this.url = `${server.url.replace("http", "ws")}/v1/queues/${name}/mqtt`;
  }

  async call(method, path, body?) {
    const { status, json, text } = await this.server.call(method, `/v1/queues/${this.name}${path}`, body);
    if (status >= 300) throw new Error(`${method} ${path} gave ${status}: ${text}`);
    return json;
  }

  /** A socket that has sent nothing yet. */
  async open({ version = 4, query = "", subprotocols = undefined } = {}) {
    const client = new RawClient(this.url + query, version, subprotocols);
    await client.opened;
    return client;
  }

  /** `stored` asks for a session that outlives the connection, in either version's way. */
  connecting(clientId, { version = 4, stored = false, token = this.server.token, ...fields } = {}) {
    const login = token === null ? {} : { username: "any", password: token };
    const properties = { ...(stored ? { sessionExpiryInterval: 3600 } : {}), ...fields.properties };
    const protocol = { protocolId: version === 3 ? "MQIsdp" : "MQTT", protocolVersion: version };
    return { cmd: "connect", ...protocol, clientId, clean: !stored, keepalive: 0, ...login, ...fields, properties };
  }

  /** Gives the client whatever the answer was, with its `connack` and the `code` in that. */
  async tryConnect(clientId, options = {}) {
    const client = await this.open(options);
    client.send(this.connecting(clientId, options));
    client.connack = await client.next("connack");
    client.code = client.connack.reasonCode ?? client.connack.returnCode;
    return client;
  }

  async connect(clientId, options = {}) {
    const client = await this.tryConnect(clientId, options);
    expect(client.code).toBe(0);
    return client;
  }

  async subscriber(clientId, filter, { qos = 1, ...options } = {}) {
    const client = await this.connect(clientId, options);
    expect(await client.subscribe(filter, { qos })).toBe(qos);
    return client;
  }

  /** Cuts a client's link, and waits until the queue knows. */
  async drop(client, clientId) {
    client.socket.terminate();
    await this.untilOffline(clientId);
  }

  untilOffline(clientId) {
    return expect.poll(async () => (await this.consumer(clientId)).online, { timeout: 60_000 }).toBe(false);
  }

  send(topic, ...bodies) {
    return this.call("POST", "/send", { messages: bodies.map((body) => ({ topic, body })) });
  }

  /** The messages that wait in `default`, which has had every one. */
  async stored() {
    return (await this.call("GET", "/messages?limit=1000")).messages;
  }

  async counts(subscription = "default") {
    return (await this.call("GET", `/subscriptions/${encodeURIComponent(subscription)}`)).counts;
  }

  async consumer(name) {
    return (await this.call("GET", "/consumers")).consumers.find((each) => each.name === name);
  }

  async refused() {
    return (await this.call("GET", "/consumers")).refused;
  }

  async key(fields = {}) {
    const key = { name: "device", queues: [this.name], actions: ["send", "consume"], ...fields };
    return (await this.server.call("POST", "/v1/keys", key)).json;
  }

  advance(advanceMs) {
    return this.server.call("POST", "/v1/clock", { advanceMs });
  }
}
