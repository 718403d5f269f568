import { execFile } from "node:child_process";
import { readdirSync } from "node:fs";
import { promisify } from "node:util";
import { expect, onTestFinished, test } from "vitest";
import { makeDataDir, removeDataDir, startTestServer } from "../support/server.ts";

test("every photo gets its thumbnail, through a crash, a poison job, a burst and a redrive", async () => {
  const server = await startTestServer();
  const folder = makeDataDir();
  onTestFinished(() => server.stop().finally(() => removeDataDir(folder)));

  const { stdout } = await promisify(execFile)(
    process.execPath,
    ["--import", "tsx", "examples/photo-jobs/demo.ts", folder],
    { env: { ...process.env, FOLDQ_URL: server.url, FOLDQ_TOKEN: server.token } },
  );

  expect(stdout).toContain("history: sent, received, timed-out, received, acked");
  expect(stdout).toContain("dead letter: the upload is cut short");
  expect(stdout).toContain(`sent, ${"received, nacked, ".repeat(3)}dead-lettered, redriven, received, acked`);
  expect(stdout).toContain("502 sent, 502 done, 0 dead.");
  expect(readdirSync(folder).filter((name) => name.endsWith(".small.pgm"))).toHaveLength(502);
});
