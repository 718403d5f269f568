import { expect, test } from "vitest";
import { liveQueue } from "./live-queue.ts";

const caller = { name: "admin" };

test.each(["run", "read"])("a type that %s does not know is refused, and other callers go on", async (method) => {
  const queue = await liveQueue();

  const [sent, unknown] = await queue.inside((object) =>
    Promise.all([
      object.run({ type: "send", caller, messages: [{ body: "m" }] }),
      object[method]({ type: "novelty", caller }),
    ]),
  );

  expect(unknown).toMatchObject({ error: { code: "unavailable", message: expect.stringContaining("novelty") } });
  expect(await queue.receive()).toMatchObject([{ id: sent[0].id }]);
});
