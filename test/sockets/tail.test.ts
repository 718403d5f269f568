import { expect, test } from "vitest";
import { many } from "../http/served.ts";
import { error, useSocketServer } from "./socket.ts";

const server = useSocketServer();

test("a tail from 0 gives the whole log and then what follows, just as the list does", async () => {
  const queue = await server.queue();
  for (let i = 0; i < 2; i++) await queue.send(...many(700));
  const socket = await server.open(queue, { protocols: ["arduino"] });
  await socket.call("tail", { after: 0 });
  await queue.post("/ack", { receipts: [(await queue.receive()).receipt] });

  expect(await socket.eventsUntil("acked")).toEqual(await queue.events());
  expect(socket.largestFrameBytes).toBeLessThanOrEqual(15 * 1024);
});

test("a tail starts now by default, and shows pushes and timeouts but no receipt", async () => {
  const queue = await server.queue({ maxReceives: 1 });
  const [socket, worker] = [await server.open(queue), await server.consumer(queue)];
  await socket.call("tail");
  await queue.send("m");
  const [{ receipt }] = await worker.take();
  await server.advance(30_000);
  const events = await socket.eventsUntil("dead-lettered");

  expect(events.map(({ type }) => type)).toEqual(["sent", "received", "timed-out", "dead-lettered"]);
  expect(JSON.stringify(events)).not.toContain(receipt.slice(-12));
});

test("a tail keeps to its types, its subscription and its key's topics", async () => {
  const queue = await server.queue();
  await queue.subscribe("b", { filter: "b" });
  const limited = await server.open(queue, await server.key({ actions: ["read"], topics: ["b"] }));
  const chosen = await server.open(queue);
  await limited.call("tail", { after: "0" });
  await chosen.call("tail", { after: 0, subscription: "b", type: ["sent"] });
  await queue.send({ topic: "a", body: "" }, { topic: "b", body: "" });

  for (const socket of [limited, chosen]) expect(await socket.eventsUntil("sent")).toMatchObject([{ topic: "b" }]);
  await queue.call("DELETE", "/subscriptions/b?force=true");
  expect(await chosen.next()).toMatchObject(error("subscription_not_found"));
});

test("a tail from before the history that is kept is refused", async () => {
  const queue = await server.queue({ historyMs: 1000 });
  await queue.send("old");
  for (let i = 0; i < 3; i++) await server.advance(3_600_000);

  expect(await (await server.open(queue)).call("tail", { after: 1 })).toMatchObject(error("history_trimmed"));
});
