import { execFileSync, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { connect, createServer } from "node:net";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { makeDataDir, removeDataDir, spawnCli, spawnServer } from "../support/server.ts";

async function givenServer(options?) {
  const server = await spawnServer(options);
  onTestFinished(server.stop);
  return server;
}

function givenFolder() {
  const folder = makeDataDir();
  onTestFinished(() => removeDataDir(folder));
  return folder;
}

/** A connection with half a request on it, for which a polite shutdown would wait. */
async function givenOpenSocket(server) {
  const socket = connect(server.port, "127.0.0.1");
  const closed = new Promise((resolve) => socket.on("close", resolve));
  socket.on("error", () => {}).resume();
  await once(socket, "connect");
  socket.write("POST /v1/queues/hello/messages HTTP/1.1\r\nHost: localhost\r\n");
  return { closed };
}

async function expectRefusal(flags, message, env = {}) {
  const { child, ended } = spawnCli(["serve", "--port", "0", "--data", givenFolder(), ...flags], env);
  onTestFinished(() => void child.kill());
  const { code, stdout, stderr } = await ended;
  expect({ code, stdout }).toEqual({ code: 1, stdout: "" });
  expect(stderr.trimEnd().split("\n")).toEqual([expect.stringMatching(message)]);
}

/** Runs a printed line through a shell, which tests its quoting. Where there is no curl, fetch makes the request. */
async function paste(line) {
  const sh = (script) => execFileSync("sh", ["-c", script], { stdio: "pipe", env: { PATH: process.env.PATH } });
  if (!spawnSync("curl", ["--version"]).error) return JSON.parse(sh(`${line} --fail`).toString());
  const [, , method, , header, url, , body] = sh(`printf '%s\\n' ${line}`).toString().trimEnd().split("\n");
  const response = await fetch(url, {
    method,
    body,
    headers: { authorization: header.replace("Authorization: ", "") },
  });
  expect(response.ok).toBe(true);
  return await response.json();
}

test.each([
  ["a token that it made", {}],
  ["a token full of shell syntax", { FOLDQ_ADMIN_TOKEN: `it's"$HOME"\\!*` }],
])("the printed curl lines work as pasted, and the first twice, with %s", async (_, env) => {
  const server = await givenServer({ env });
  const [create, send, receive] = server.process.output.stdout.match(/curl .*/g);

  expect(await paste(create)).toMatchObject({ name: "hello" });
  expect(await paste(create)).toMatchObject({ name: "hello" });
  const { id } = await paste(send);
  expect(await paste(receive)).toMatchObject({ messages: [{ id, body: "hi" }] });
});

test("the token and the messages outlive a SIGKILL, which leaves no lock in the way", async () => {
  const server = await givenServer();
  const { token, url, dataDir } = server;
  await server.call("PUT", "/v1/queues/jobs");
  await server.call("POST", "/v1/queues/jobs/messages", "kept");

  await server.restart();

  expect(server).toMatchObject({ token, url });
  expect((await server.call("POST", "/v1/queues/jobs/receive")).json.messages).toMatchObject([{ body: "kept" }]);
  expect(readFileSync(join(dataDir, "url"), "utf8")).toBe(`${url}\n`);
  expect(readFileSync(join(dataDir, "admin-token"), "utf8")).toBe(`${token}\n`);
  expect(statSync(join(dataDir, "admin-token")).mode & 0o777).toBe(0o600);
});

test("a token from the environment is not written to disk", async () => {
  const server = await givenServer({ env: { FOLDQ_ADMIN_TOKEN: "from-outside" } });

  expect((await server.call("PUT", "/v1/queues/jobs")).status).toBe(201);
  expect(existsSync(join(server.dataDir, "admin-token"))).toBe(false);
});

test.each([
  [true, 200],
  [false, 404],
])("with --manual-clock %s, moving the clock answers %i", async (manualClock, status) => {
  const server = await givenServer({ manualClock });

  expect((await server.call("POST", "/v1/clock", { advanceMs: 1 })).status).toBe(status);
});

test("a taken port is refused in one line", async () => {
  const holder = createServer().listen(0, "127.0.0.1");
  onTestFinished(() => void holder.close());
  await once(holder, "listening");
  const { port } = holder.address();

  await expectRefusal(["--port", String(port)], `Port ${port} .* is in use.* --port`);
});

test("a data folder in use is refused in one line, under any name, and its server is unharmed", async () => {
  const server = await givenServer();
  const alias = join(givenFolder(), "alias");
  symlinkSync(server.dataDir, alias);

  await expectRefusal(["--data", server.dataDir], `in use by the server at ${server.url}.* --data`);
  await expectRefusal(["--data", alias], `in use by the server at ${server.url}.* --data`);
  expect((await server.call("GET", "/healthz")).status).toBe(200);
});

test.each([
  [["--port", "http"], /--port.*whole number/],
  [["--port", "65536"], /--port.*whole number/],
  [["--host", ""], /--host.*Give it a value/],
  [["--data", "--manual-clock"], /--data.*Give it a value/],
])("the flags %j are refused in one line", async (flags, message) => {
  await expectRefusal(flags, message);
});

test("a data folder that is a file is refused in one line", async () => {
  const file = join(givenFolder(), "file");
  writeFileSync(file, "");

  await expectRefusal(["--data", file], /not a writable folder.* --data/);
});

test("a token that no header can carry is refused in one line", async () => {
  await expectRefusal([], /printable ASCII/, { FOLDQ_ADMIN_TOKEN: "secret\r" });
});

test.each([
  ["Ctrl-C", (server) => server.kill("SIGINT")],
  ["SIGTERM to the group", (server) => server.kill("SIGTERM")],
  ["SIGTERM to Node alone", (server) => server.process.child.kill("SIGTERM")],
])("%s stops it cleanly with a socket open", async (_, interrupt) => {
  const server = await givenServer();
  const socket = await givenOpenSocket(server);

  await interrupt(server);

  expect(await server.process.ended).toMatchObject({ code: 0, stderr: "" });
  await socket.closed;
  expect(existsSync(join(server.dataDir, "url"))).toBe(false);
});

test("npm start serves, and SIGTERM to npm alone stops it", async () => {
  const dataDir = givenFolder();
  const npm = spawn("npm", ["start", "--no-update-notifier", "--", "--port", "0", "--data", dataDir], {
    cwd: join(import.meta.dirname, "../.."),
    stdio: ["ignore", "pipe", "inherit"],
  });
  onTestFinished(() => void npm.kill());
  // The server shares npm's output, so this waits for both.
  const closed = once(npm, "close");
  let printed = "";
  npm.stdout.on("data", (text) => {
    printed += text;
    if (printed.includes("Ctrl-C")) npm.kill("SIGTERM");
  });

  await closed;

  expect(printed).toContain("Foldq is listening on http://127.0.0.1:");
  expect(existsSync(join(dataDir, "url"))).toBe(false);
});

test("workerd does not outlive a SIGKILL of Node alone", async () => {
  const server = await givenServer();
  const socket = await givenOpenSocket(server);

  server.process.child.kill("SIGKILL");
  await server.process.ended;
  await socket.closed;

  await server.restart();
  expect((await server.call("GET", "/healthz")).status).toBe(200);
});

test("if workerd dies, serve says so and fails", async () => {
  const server = await givenServer();

  process.kill(workerdOf(server.process.child.pid), "SIGKILL");

  expect(await server.process.ended).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("workerd ended unexpectedly (SIGKILL)"),
  });
});

/** Slim Linux images have no `pgrep`, and macOS has no /proc. */
function workerdOf(parent) {
  if (process.platform !== "linux") return Number(execFileSync("pgrep", ["-P", String(parent), "workerd"]));
  const children = readFileSync(`/proc/${parent}/task/${parent}/children`, "utf8").trim().split(" ");
  return Number(children.find((pid) => readFileSync(`/proc/${pid}/comm`, "utf8").startsWith("workerd")));
}
