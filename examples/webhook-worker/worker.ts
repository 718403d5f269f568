import { type Posted, webhookHandler } from "foldq";

interface Order {
  customer: string;
  pence: number;
}

interface Env {
  WEBHOOK_SECRET: string;
  RECEIPTS: KVNamespace;
}

async function writeReceipt({ id, payload }: Posted<Order>, env: Env): Promise<void> {
  // Foldq keeps this text as the delivery's error, and tries again after the backoff.
  if (!Number.isInteger(payload.pence)) throw new Error("the order has no price");
  // A message can arrive twice. Under its id, the second write changes nothing.
  await env.RECEIPTS.put(id, `${payload.customer} paid £${(payload.pence / 100).toFixed(2)}`);
}

export default {
  fetch: (request, env) => webhookHandler<Order>(env.WEBHOOK_SECRET, (order) => writeReceipt(order, env))(request),
} satisfies ExportedHandler<Env>;
