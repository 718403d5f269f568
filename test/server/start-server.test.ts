import { expect, onTestFinished, test } from "vitest";
import { startTestServer } from "../support/server.ts";

async function givenServer(options?) {
  const server = await startTestServer(options);
  onTestFinished(server.stop);
  return server;
}

test("servers that start together in one process share nothing, and stop apart", async () => {
  const [first, second] = await Promise.all([givenServer(), givenServer()]);
  await first.call("PUT", "/v1/queues/jobs");

  await first.stop();

  expect(first.workerdPid).not.toBe(second.workerdPid);
  expect(await first.exited).toBe("SIGKILL");
  expect((await second.call("PUT", "/v1/queues/jobs")).status).toBe(201);
});

test("a start that fails leaves its data folder free", async () => {
  const running = await givenServer();
  const dataDir = `${running.dataDir}/another`;

  await expect(givenServer({ dataDir, port: Number(new URL(running.url).port) })).rejects.toThrow(/Port \d+ .*in use/);

  expect((await (await givenServer({ dataDir })).call("GET", "/healthz")).status).toBe(200);
});
