import { callerOf, type Identity, refuseAction } from "../../../wire/access.ts";
import type { SubscriptionId } from "../../core/keys.ts";
import { LIMITS } from "../../core/limits.ts";
import { grantsFor } from "../../core/lookups.ts";
import { must } from "../../core/maps.ts";
import { isRefusal, type Refusal } from "../../core/refusals.ts";
import { PACKET_IDS, type Taker } from "../../core/rules/push.ts";
import type { Received } from "../../core/rules/receive.ts";
import { feedsOf, sessionName, sessionOf } from "../../core/rules/sessions.ts";
import type { Grant, Hold } from "../../core/state.ts";
import { goOffline } from "../sockets/absences.ts";
import { type Attachment, CLOSE, Connection, type Ending } from "../sockets/connection.ts";
import { decode } from "./codec/decode.ts";
import { encode, encodedLength } from "./codec/encode.ts";
import { endingForFault, type MqttEnding, mqttReasonOf } from "./endings.ts";
import { handlePacket } from "./handlers.ts";
import { logIn } from "./login.ts";
import { Aliases, publishOf, qosOf } from "./outbound.ts";
import { type Publish, type Qos, REASON, type ServerPacket, type Version } from "./packets.ts";
import { PacketStream } from "./stream.ts";

export interface MqttAttachment extends Attachment {
  /** From the URL, until CONNECT. */
  token?: string;
  version?: Version;
  /** The id that its CONNECT gave, before that is accepted. */
  claimedId?: string;
  keepaliveMs: number;
  /** The start of a packet whose rest has not come. */
  partial?: Uint8Array;
  /** The client's limits and wishes, from CONNECT. */
  client: {
    receiveMaximum: number;
    maxPacketBytes: number;
    aliases: number;
    wantsReasons: boolean;
    wantsMetadata: boolean;
  };
  /** The topics behind the client's aliases. */
  aliases: string[];
  /** Publishes above QoS 0 that it has not finished, whether or not their leases still run. */
  unfinished: number;
  unfinishedBytes: number;
  /** Packet ids of the session's that are still to be sent again, once the client has room. */
  resend: number[];
  /** Bytes sent at QoS 0 that it is not known to have read, and how many of them the probe that is out covers. */
  unproven: number;
  probed: number;
}

/** The largest message, with room for its topic and properties. */
export const MAX_PACKET_BYTES = LIMITS.messageBytes + 16 * 1024;
const MAX_CONNECT_BYTES = 32 * 1024;
const LOG_IN_MS = 10_000;
const PACKETS_PER_STEP = 500;

/** An attachment holds 16 KiB in all. */
const MAX_PARTIAL_BYTES = 12 * 1024;

/**
 * Nothing answers QoS 0, so nothing would show that a subscriber has stopped reading. Every client must answer a
 * PUBREL, even for an id that it does not know, and that answer proves that all before it was read.
 */
export const PROBE = { packetId: PACKET_IDS + 1, everyBytes: LIMITS.inFlightBytes / 4 };

export function newMqttAttachment(base: Attachment, token: string | undefined): MqttAttachment {
  const client = {
    receiveMaximum: PACKET_IDS,
    maxPacketBytes: 2 ** 28,
    aliases: 0,
    wantsReasons: true,
    wantsMetadata: false,
  };
  const counts = { unfinished: 0, unfinishedBytes: 0, unproven: 0, probed: 0 };
  return { ...base, ...counts, token, keepaliveMs: 0, client, aliases: [], resend: [] };
}

/** A socket that speaks MQTT. */
export class MqttConnection extends Connection<MqttAttachment> {
  private readonly packets = this.restoredStream();
  private aliases: Aliases | undefined;

  get holder(): string {
    return sessionName(this.clientId);
  }

  get clientId(): string {
    return this.state.name ?? "";
  }

  get identity(): Identity {
    return must(this.state.identity, "a socket's identity");
  }

  get bufferedBytes(): number {
    return this.packets.size;
  }

  take(data: string | ArrayBuffer): boolean {
    if (typeof data === "string") {
      const fault = { reason: REASON.protocolError, message: "It sent text, and MQTT goes in binary messages." };
      this.hub.attempt(() => this.hub.end(this, endingForFault(fault)));
      return false;
    }
    const bytes = new Uint8Array(data);
    // Most packets of an idle fleet are these, and they must cost no row.
    if (bytes.length === 2 && bytes[0] === 0xc0 && bytes[1] === 0 && this.packets.size === 0 && this.isIdle) {
      this.socket.send(encode({ type: "pingresp" }, 4));
      return false;
    }
    this.packets.add(bytes);
    return !this.waitingFor && this.peek() !== undefined;
  }

  work(): boolean {
    const { hub, state } = this;
    for (let count = 0; count < PACKETS_PER_STEP; count++) {
      const bytes = this.ending || this.waitingFor ? undefined : this.peek();
      if (bytes === undefined) return false;
      const packet = bytes instanceof Uint8Array ? decode(bytes, state.version) : bytes;
      if (packet.type === "fault") {
        state.version ??= packet.version;
        hub.end(this, endingForFault(packet));
        return false;
      }
      if (packet.type === "connect") logIn(hub, this, packet);
      else if (!handlePacket(hub, this, packet)) return true;
      this.packets.drop((bytes as Uint8Array).length);
    }
    return true;
  }

  /** A reason string is left out if the client does not want it, or has no room for it. */
  reply(packet: ServerPacket, reasonString?: string): void {
    const { version = 4, client } = this.state;
    const mayExplain = client.wantsReasons || packet.type === "connack" || packet.type === "disconnect";
    if (reasonString !== undefined && mayExplain && "properties" in packet) {
      const properties = { ...packet.properties, reasonString: reasonString.replaceAll("\0", "") };
      const explained = encode({ ...packet, properties }, version);
      if (explained.length > 0 && explained.length <= client.maxPacketBytes) {
        this.send(explained);
        return;
      }
    }
    const bytes = encode(packet, version);
    if (bytes.length > 0) this.send(bytes);
  }

  noteRefusal({ error }: Refusal): void {
    this.state.lastRefusal = error.message.slice(0, 300);
  }

  /** Call after any change to its session. */
  refreshFeeds(): void {
    const mayConsume = !isRefusal(refuseAction(this.identity, "consume"));
    this.hub.pusher.enrol(this, mayConsume ? feedsOf(this.hub.state, this.clientId) : []);
    this.hub.pusher.stir(this);
  }

  takerFor(subscription: SubscriptionId): Taker {
    const { state, hub } = this;
    const session = sessionOf(hub.state, this.clientId);
    let packet: Publish;
    return {
      caller: callerOf(this.identity),
      consumer: this.clientId,
      holder: this.holder,
      maxBytes: state.client.maxPacketBytes,
      terms: (received, atMostOnce) => {
        const grants = session ? grantsFor(session, subscription, received.message.topic) : [];
        if (grants.length === 0) return { kind: subscription === session?.id ? "unwanted" : "later" };
        const qos = atMostOnce ? 0 : qosOf(received, grants);
        if (state.resend.length > 0 || !this.hasCredit(qos)) return { kind: "later" };
        packet = this.publishOf(received, grants, qos);
        return { kind: "now", qos, bytes: encodedLength(packet, state.version ?? 4) };
      },
      take: (_, bytes, hold) => this.publish({ ...packet, packetId: hold?.packet?.id ?? 0 }, bytes),
    };
  }

  hasCredit(qos: Qos): boolean {
    const { unproven, unfinished, unfinishedBytes, client } = this.state;
    if (qos === 0) return unproven < LIMITS.inFlightBytes;
    // The core bounds running leases. This also counts those that timed out while the client read nothing.
    return unfinished < client.receiveMaximum && unfinishedBytes < 4 * LIMITS.inFlightBytes;
  }

  /** Sends a message that the session was sent before. Says whether it fits this connection. */
  publishAgain(received: Received, { id, qos }: NonNullable<Hold["packet"]>): boolean {
    const session = must(sessionOf(this.hub.state, this.clientId), "a session");
    const grants = grantsFor(session, session.id, received.message.topic);
    const packet = { ...this.publishOf(received, grants, qos), packetId: id, dup: true };
    const bytes = encodedLength(packet, this.state.version ?? 4);
    if (bytes <= this.state.client.maxPacketBytes) this.publish(packet, bytes);
    return bytes <= this.state.client.maxPacketBytes;
  }

  probeIfDue(): void {
    const { state } = this;
    if (state.probed > 0 || state.unproven < PROBE.everyBytes) return;
    state.probed = state.unproven;
    this.reply({ type: "pubrel", packetId: PROBE.packetId, reason: REASON.success, properties: {} });
  }

  deadline(): { at: number; ending: MqttEnding } | undefined {
    const { identity, connectedAt, heardAt, keepaliveMs } = this.state;
    const closed = { how: "closed", code: CLOSE.refused, mqttReason: REASON.keepaliveTimeout } as const;
    if (!identity)
      return { at: connectedAt + LOG_IN_MS, ending: { ...closed, reason: "It did not log in within 10 s." } };
    const reason = `It was silent for 1.5 times its keepalive of ${keepaliveMs / 1000} s.`;
    return keepaliveMs > 0 ? { at: heardAt + 1.5 * keepaliveMs, ending: { ...closed, reason } } : undefined;
  }

  /** MQTT has no way to say that one subscription has ended. */
  lostFeed(): void {
    this.hub.end(this, { how: "closed", reason: "Its subscription was deleted.", code: CLOSE.refused });
  }

  farewell(ending: Ending): void {
    const { version, identity } = this.state;
    const said = { reason: mqttReasonOf(ending), properties: {} };
    if (identity) this.reply({ type: "disconnect", ...said }, ending.reason);
    else if (version || said.reason === REASON.unsupportedVersion) {
      this.reply({ type: "connack", sessionPresent: false, ...said }, ending.reason);
    }
  }

  parted(ending: Ending): void {
    const { hub, state } = this;
    const presence = state.identity && hub.presences.get("mqtt", this.clientId);
    if (presence) goOffline(hub, { ...presence, lastSeenAt: hub.queueTimeOf(state.heardAt) }, ending);
    else hub.presences.turnAway({ clientId: state.claimedId ?? null, reason: ending.reason, at: hub.engine.now() });
  }

  protected override snapshot(): MqttAttachment | undefined {
    const { size } = this.packets;
    if (size > MAX_PARTIAL_BYTES) return undefined;
    return size === 0 ? this.state : { ...this.state, partial: new Uint8Array(this.packets.bytes()) };
  }

  private restoredStream(): PacketStream {
    const stream = new PacketStream();
    if (this.state.partial) stream.add(this.state.partial);
    this.state.partial = undefined;
    return stream;
  }

  /** Logged in, with no answer waiting that a ping's would overtake. */
  private get isIdle(): boolean {
    return this.state.identity !== undefined && !this.hub.isTouched(this);
  }

  private peek() {
    return this.packets.peek(this.state.identity ? MAX_PACKET_BYTES : MAX_CONNECT_BYTES);
  }

  private publishOf(received: Received, grants: Grant[], qos: Qos): Publish {
    return publishOf(received, {
      grants,
      qos,
      now: this.hub.engine.now(),
      wantsMetadata: this.state.client.wantsMetadata,
    });
  }

  private publish(packet: Publish, bytes: number): void {
    const { state } = this;
    this.aliases ??= new Aliases(state.client.aliases);
    this.reply(this.aliases.shorten(packet, state.client.maxPacketBytes - bytes));
    if (packet.qos === 0) {
      state.unproven += bytes;
      this.probeIfDue();
    } else {
      state.unfinished += 1;
      state.unfinishedBytes += bytes;
    }
  }
}
