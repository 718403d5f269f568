import { callerOf, refuseAction } from "../../../wire/access.ts";
import { isRefusal, type Refusal } from "../../core/refusals.ts";
import { type AnswerPacket, heldUnder, isExchangeOpen, openExchanges } from "../../core/rules/exchanges.ts";
import { BEHIND } from "../../engine.ts";
import { CLOSE } from "../sockets/connection.ts";
import type { Hub } from "../sockets/hub.ts";
import { type MqttConnection, PROBE } from "./connection.ts";
import { endingFor, endingForFault, reasonFor } from "./endings.ts";
import { messageOf } from "./inbound.ts";
import { sessionExpiryMsOf } from "./login.ts";
import {
  type Acknowledgement,
  type ClientPacket,
  type Connect,
  type Disconnect,
  type Publish,
  REASON,
  type Subscribe,
} from "./packets.ts";

/** Each packet of a client that has logged in, as commands. */

/** Their topics must fit in a socket's attachment. */
export const MAX_ALIASES = 8;

/** The server's Receive Maximum. */
export const MAX_OPEN_EXCHANGES = 1000;

const RETAINED = ["always", "if-new", "never"] as const;

/** Says whether it was handled. If not, the queue is behind, and it must be offered again. */
export function handlePacket(hub: Hub, connection: MqttConnection, packet: Exclude<ClientPacket, Connect>): boolean {
  const { clientId } = connection;
  switch (packet.type) {
    case "publish":
      return publish(hub, connection, packet);
    case "pubrel": {
      const wasOpen = hub.run({ type: "releaseExchange", clientId, packetId: packet.packetId });
      acknowledge(connection, "pubcomp", packet, wasOpen === true ? REASON.success : REASON.packetIdNotFound);
      break;
    }
    case "puback":
    case "pubrec":
    case "pubcomp":
      answer(hub, connection, packet);
      break;
    case "subscribe":
      subscribe(hub, connection, packet);
      break;
    case "unsubscribe": {
      const { packetId, filters } = packet;
      const had = hub.run({ type: "removeGrants", caller: callerOf(connection.identity), clientId, filters });
      const reasons = filters.map((_, i) =>
        !isRefusal(had) && had[i] ? REASON.success : REASON.noSubscriptionExisted,
      );
      connection.reply({ type: "unsuback", packetId, reasons, properties: {} });
      connection.refreshFeeds();
      break;
    }
    case "pingreq":
      connection.reply({ type: "pingresp" });
      break;
    case "disconnect":
      disconnect(hub, connection, packet);
      break;
  }
  return true;
}

function acknowledge(
  connection: MqttConnection,
  type: Acknowledgement["type"],
  to: { packetId: number },
  reason: number,
  why?: string,
) {
  connection.reply({ type, packetId: to.packetId, reason, properties: {} }, why);
}

function publish(hub: Hub, connection: MqttConnection, packet: Publish): boolean {
  const { clientId, identity, state } = connection;
  const { qos, packetId } = packet;
  const topic = resolveAlias(state.aliases, packet);
  if (topic === undefined) {
    hub.end(
      connection,
      endingForFault({
        reason: REASON.topicAliasInvalid,
        message: `It used a topic alias that is unset or over ${MAX_ALIASES}.`,
      }),
    );
    return true;
  }
  const isOverQuota =
    qos === 2 && state.version === 5 && openExchanges(hub.state, clientId, MAX_OPEN_EXCHANGES) === MAX_OPEN_EXCHANGES;
  if (isOverQuota && !isExchangeOpen(hub.state, clientId, packetId)) {
    const message = `It left over ${MAX_OPEN_EXCHANGES} QoS 2 publishes unreleased.`;
    hub.end(connection, endingForFault({ reason: REASON.receiveMaximumExceeded, message }));
    return true;
  }

  const message = refuseAction(identity, "send") ?? messageOf({ ...packet, topic });
  const outcome = isRefusal(message)
    ? message
    : hub.engine.run({
        type: "publish",
        caller: callerOf(identity),
        clientId,
        message,
        packetId: qos === 2 ? packetId : undefined,
      });
  if (outcome === BEHIND) return false;
  const type = qos === 2 ? "pubrec" : "puback";
  if (!isRefusal(outcome)) {
    if (qos > 0)
      acknowledge(connection, type, packet, outcome.isUnrouted ? REASON.noMatchingSubscribers : REASON.success);
  } else if (qos > 0 && state.version === 5) {
    connection.noteRefusal(outcome);
    acknowledge(connection, type, packet, reasonFor(outcome), outcome.error.message);
  } else {
    // There is no other way to say no, and it must never be acked and then dropped.
    hub.end(connection, endingFor(outcome, "A publish"));
  }
  return true;
}

function resolveAlias(aliases: string[], { topic, properties: { topicAlias } }: Publish): string | undefined {
  if (topicAlias === undefined) return topic;
  if (topicAlias > MAX_ALIASES) return undefined;
  if (topic !== "") aliases[topicAlias] = topic;
  return aliases[topicAlias];
}

function answer(hub: Hub, connection: MqttConnection, packet: Acknowledgement): void {
  const { clientId, state } = connection;
  const { type, packetId, reason, properties } = packet;
  hub.pusher.stir(connection);
  if (packetId === PROBE.packetId) {
    state.unproven -= state.probed;
    state.probed = 0;
    connection.probeIfDue();
    return;
  }
  // A PUBCOMP's reason says only that the client had already forgotten the id.
  const isRejected = reason >= REASON.unspecified && type !== "pubcomp";
  const error = properties.reasonString ?? `Its consumer refused it, with MQTT reason 0x${reason.toString(16)}.`;
  const given: AnswerPacket["answer"] = isRejected ? { error } : type === "pubrec" ? "confirmed" : "acked";
  const wasHeld = hub.run({ type: "answerPacket", clientId, packetId, answer: given });
  if (given === "confirmed") {
    acknowledge(connection, "pubrel", packet, wasHeld === true ? REASON.success : REASON.packetIdNotFound);
    return;
  }
  state.unfinished = Math.max(0, state.unfinished - 1);
  state.unfinishedBytes = 0;
  resend(hub, connection);
}

/** Sends again what the session had not finished, in order, as far as the client's Receive Maximum allows. */
export function resend(hub: Hub, connection: MqttConnection): void {
  const { clientId, state } = connection;
  while (state.resend.length > 0 && connection.hasCredit(1)) {
    const packetId = state.resend.shift() as number;
    const held = heldUnder(hub.state, clientId, packetId);
    if (!held) continue;
    if (held.packet.isConfirmed) {
      state.unfinished += 1;
      acknowledge(connection, "pubrel", { packetId }, REASON.success);
    } else if (!connection.publishAgain(held.received, held.packet)) {
      // Once it is ready again it is measured against this connection's limit, as any other is.
      hub.run({ type: "answerPacket", clientId, packetId, answer: "released" });
    }
  }
}

function subscribe(hub: Hub, connection: MqttConnection, { packetId, requests, properties }: Subscribe): void {
  const { clientId, identity } = connection;
  const identifier = properties.subscriptionIdentifiers?.[0];
  const wanted = requests.map(({ retainHandling, ...rest }) => ({
    ...rest,
    identifier,
    retained: RETAINED[retainHandling],
  }));
  const outcome =
    refuseAction(identity, "consume") ??
    hub.run({ type: "addGrants", caller: callerOf(identity), clientId, requests: wanted });
  const results = isRefusal(outcome) ? requests.map(() => outcome) : outcome;
  const reasons = results.map((result) => (isRefusal(result) ? subscribeReason(result) : result.qos));
  const refusal = results.find(isRefusal);
  if (refusal) connection.noteRefusal(refusal);
  connection.reply({ type: "suback", packetId, reasons, properties: {} }, refusal?.error.message);
  connection.refreshFeeds();
}

function subscribeReason(refusal: Refusal): number {
  if (refusal.error.code === "too_large") return REASON.quotaExceeded;
  return refusal.error.code === "invalid_request" ? REASON.filterInvalid : reasonFor(refusal);
}

function disconnect(hub: Hub, connection: MqttConnection, { reason, properties }: Disconnect): void {
  const presence = hub.presences.get("mqtt", connection.clientId);
  const { sessionExpiryInterval: seconds } = properties;
  if (seconds && presence?.sessionExpiryMs === 0) {
    const message = "Its DISCONNECT set a session expiry, which its CONNECT had not.";
    hub.end(connection, endingForFault({ reason: REASON.protocolError, message }));
    return;
  }
  if (presence) {
    const sessionExpiryMs = seconds === undefined ? presence.sessionExpiryMs : sessionExpiryMsOf(seconds);
    hub.presences.put({ ...presence, sessionExpiryMs, will: reason === REASON.success ? undefined : presence.will });
  }
  const why = reason === REASON.success ? "" : `, with MQTT reason 0x${reason.toString(16)}`;
  hub.end(connection, { how: "left", reason: `The client disconnected${why}.`, code: CLOSE.normal });
}
