import { readFileSync } from "node:fs";
import { build } from "esbuild";
import { Miniflare } from "miniflare";
import { parse } from "smol-toml";
import { expect, onTestFinished, test } from "vitest";
import { givenServer, untilEvent } from "../sdk/given.ts";

const given = givenServer();
const FOLDER = "examples/webhook-worker";

test("the Worker writes a receipt for a signed order, and its error reaches the queue", async () => {
  const config = parse(readFileSync(`${FOLDER}/wrangler.toml`, "utf8"));
  const entryPoints = [`${FOLDER}/${config.main}`];
  const { outputFiles } = await build({ entryPoints, bundle: true, format: "esm", platform: "neutral", write: false });
  const miniflare = new Miniflare({
    cf: false,
    host: "127.0.0.1",
    modules: [{ type: "ESModule", path: "worker.js", contents: outputFiles[0].text }],
    compatibilityDate: config.compatibility_date,
    kvNamespaces: config.kv_namespaces.map(({ binding }) => binding),
    bindings: { WEBHOOK_SECRET: "local-secret" },
    handleRuntimeStdio: (...streams) => streams.map((stream) => stream.resume()),
  });
  onTestFinished(() => miniflare.dispose());
  const url = (await miniflare.ready).href;
  const { jobs: orders } = await given.queue();
  await orders.subscription("default").configure({ webhook: { url, secret: "local-secret" }, maxReceives: 1 });

  const paid = await orders.send({ customer: "Ada", pence: 450 });
  const unpriced = await orders.send({ customer: "Bo" });
  await Promise.all([untilEvent(orders, "acked"), untilEvent(orders, "dead-lettered")]);

  expect(await (await miniflare.getKVNamespace("RECEIPTS")).get(paid.id)).toBe("Ada paid £4.50");
  expect((await orders.story(unpriced.id)).deliveries).toMatchObject([{ error: "HTTP 500: the order has no price" }]);
  expect((await fetch(url, { method: "POST", body: '{"pence":1}' })).status).toBe(401);
});
