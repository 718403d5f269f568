import { once } from "node:events";
import { expect, test } from "vitest";
import WebSocket from "ws";
import { givenServer } from "./given.ts";

const given = givenServer();
const headers = { origin: "https://app.example" };

test("a preflight needs no token, and allows a bearer token but no cookies", async () => {
  const asking = { ...headers, "access-control-request-method": "PATCH" };

  const reply = await given.server.call("OPTIONS", "/v1/queues/q", undefined, { token: null, headers: asking });

  expect(reply.status).toBe(204);
  expect(reply.headers.get("access-control-allow-origin")).toBe("*");
  expect(reply.headers.get("access-control-allow-methods")).toContain("PATCH");
  expect(reply.headers.get("access-control-allow-headers")).toContain("Authorization");
  expect(reply.headers.has("access-control-allow-credentials")).toBe(false);
});

test("a page can read successes, refusals and long polls", async () => {
  const path = `/v1/queues/${(await given.queue()).jobs.name}`;
  const { call } = given.server;

  const replies = [
    await call("GET", path, undefined, { headers }),
    await call("GET", path, undefined, { headers, token: null }),
    await call("GET", "/nowhere", undefined, { headers }),
    await call("POST", `${path}/receive`, { waitMs: 20 }, { headers }),
    await call("DELETE", path, undefined, { headers }),
  ];

  expect(replies.map(({ status }) => status)).toEqual([200, 401, 404, 200, 204]);
  expect(replies[3].json).toEqual({ messages: [] });
  for (const reply of replies) {
    expect(reply.headers.get("access-control-allow-origin")).toBe("*");
    expect(reply.headers.get("access-control-expose-headers")).toBe("Retry-After");
  }
});

test("a call with no Origin, and a socket with one, get no CORS headers", async () => {
  const { url, token, call } = given.server;
  const { name } = (await given.queue()).jobs;
  const socket = new WebSocket(`${url.replace("http", "ws")}/v1/queues/${name}/ws?token=${token}`, headers);

  const [[upgrade]] = await Promise.all([once(socket, "upgrade"), once(socket, "open")]);
  socket.close();

  expect(upgrade.headers).not.toHaveProperty("access-control-allow-origin");
  expect((await call("GET", "/healthz")).headers.has("access-control-allow-origin")).toBe(false);
});
