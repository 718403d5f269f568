import { expect, test, vi } from "vitest";
import { liveQueue } from "./live-queue.ts";

async function givenChain() {
  const last = await liveQueue();
  const middle = await liveQueue({ maxReceives: 1, deadLetterQueue: (await last.call("GET", "")).name });
  const first = await liveQueue({ deadLetterQueue: (await middle.call("GET", "")).name });
  return { first, middle, last };
}

const finishWork = (queue) => queue.inside((object) => object.catchUp());

test("a transfer that an incoming offer brings about begins from an alarm, so calls never nest", async () => {
  const { first, middle, last } = await givenChain();
  await middle.send();
  await middle.receive();
  await first.send();
  // The offer will be the first to find that this lease is over.
  vi.setSystemTime(Date.now() + 30_000);

  const [{ receipt }] = await first.receive();
  await first.call("POST", "/nack", { receipts: [receipt], deadLetter: true });
  await finishWork(first);
  await finishWork(middle);
  expect(await middle.counts()).toMatchObject({ ready: 1, dead: 1, forwarded: 0 });

  await middle.pass(1);
  expect(await middle.counts()).toMatchObject({ dead: 0, forwarded: 1 });
  expect(await last.counts()).toMatchObject({ ready: 1 });
});
