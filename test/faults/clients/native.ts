import { Surprise } from "../world.ts";

/** HTTP and the JSON socket share their fields and replies. `call(op, fields)` gives a reply's JSON, even an error's. */
export function senderOver(protocol, call) {
  async function send(messages, { confirm, refuse }) {
    const reply = await call("send", { messages: messages.map(({ fields }) => fields) });
    if (reply.error?.code === "too_large" && messages.some(({ record }) => record.isOversized)) {
      for (const message of messages) refuse(message);
    } else {
      for (const [i, { id }] of field(reply, "results").entries()) confirm(messages[i], id);
    }
  }
  return { protocol, isAtomic: true, tellsRefusals: true, send };
}

export function actsOver(call) {
  const act = async (op, fields) => {
    const results = field(await call(op, fields), "results");
    const odd = results.find(({ ok, error }) => !ok && error.code !== "lease_expired");
    if (odd) throw new Surprise(`${op} of a receipt that was just issued: ${JSON.stringify(odd)}`);
    return results;
  };
  return {
    ack: (receipts) => act("ack", { receipts }),
    nack: (receipts) => act("nack", { receipts }),
    reject: (receipts) => act("nack", { receipts, deadLetter: true }),
  };
}

export function field(reply, name) {
  if (reply[name]) return reply[name];
  const Failure = ["unavailable", "overloaded"].includes(reply.error?.code) ? Error : Surprise;
  throw new Failure(JSON.stringify(reply));
}
