import { once } from "node:events";
import mqttPacket from "mqtt-packet";
import WebSocket from "ws";

/** An MQTT client that does nothing by itself, so that a test states every packet. */
export class RawClient {
  /** The WebSocket messages that came, uncut. */
  frames = [];
  private packets = [];
  private wake = () => {};
  private lastId = 0;
  private isClosed = false;

  constructor(url, version, subprotocols = ["mqtt"]) {
    this.version = version;
    this.socket = new WebSocket(url, subprotocols);
    const parser = mqttPacket.parser({ protocolVersion: version }).on("packet", (packet) => {
      this.packets.push(packet.cmd === "publish" ? { ...packet, body: packet.payload.toString() } : packet);
      this.wake();
    });
    this.socket.on("message", (frame) => {
      this.frames.push(frame);
      parser.parse(frame);
    });
    // A killed server resets its sockets, and `closed` tells of that.
    this.socket.on("error", () => {});
    this.opened = once(this.socket, "open");
    this.closed = new Promise((resolve) => {
      this.socket.on("close", (code, reason) => {
        this.isClosed = true;
        this.wake();
        resolve({ code, reason: reason.toString(), unread: this.packets });
      });
    });
  }

  bytesOf(packet) {
    return mqttPacket.generate(packet, { protocolVersion: this.version });
  }

  /** Packets or bytes, all in one WebSocket message. */
  send(...parts) {
    this.socket.send(Buffer.concat(parts.map((part) => (part instanceof Uint8Array ? part : this.bytesOf(part)))));
  }

  async next(cmd) {
    while (this.packets.length === 0) {
      if (this.isClosed) throw new Error(`No ${cmd} came before the close: ${JSON.stringify(await this.closed)}`);
      await new Promise((resolve) => {
        this.wake = resolve;
      });
    }
    const packet = this.packets.shift();
    if (cmd && packet.cmd !== cmd) throw new Error(`Expected a ${cmd}, and got ${JSON.stringify(packet)}`);
    return packet;
  }

  async take(count, cmd = "publish") {
    const packets = [];
    while (packets.length < count) packets.push(await this.next(cmd));
    return packets;
  }

  /** All that has come or is on its way. Pushes follow the replies of their commit, so it takes a second ping. */
  async rest() {
    const packets = [];
    for (let pings = 0; pings < 2; pings++) {
      this.send({ cmd: "pingreq" });
      for (let packet = await this.next(); packet.cmd !== "pingresp"; packet = await this.next()) packets.push(packet);
    }
    return packets;
  }

  async subscribe(topic, { qos = 1, properties = undefined, ...options } = {}) {
    this.send({ cmd: "subscribe", messageId: ++this.lastId, subscriptions: [{ topic, qos, ...options }], properties });
    return (await this.next("suback")).granted[0];
  }

  /** Goes through the whole exchange, and gives the PUBACK or PUBREC. */
  async publish(topic, payload, { qos = 1, ...options } = {}) {
    const messageId = ++this.lastId;
    this.send(publishing(topic, payload, { qos, messageId, ...options }));
    if (qos === 0) return undefined;
    const answer = await this.next(qos === 1 ? "puback" : "pubrec");
    if (qos === 2 && !(answer.reasonCode >= 0x80)) {
      this.send({ cmd: "pubrel", messageId });
      await this.next("pubcomp");
    }
    return answer;
  }

  ack(...packets) {
    this.send(...packets.map(({ messageId }) => ({ cmd: "puback", messageId })));
  }

  async disconnect(fields = {}) {
    this.send({ cmd: "disconnect", ...fields });
    await this.closed;
  }
}

export const publishing = (topic, payload, options = {}) => ({
  cmd: "publish",
  topic,
  payload,
  qos: 1,
  messageId: 1,
  ...options,
});

export const bodiesOf = (packets) => packets.map(({ body }) => body);
