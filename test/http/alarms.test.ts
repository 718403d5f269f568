import { describe, test } from "vitest";
import { useServer } from "./served.ts";

const server = useServer();

/**
 * Any request to a queue settles what is due, and would hide a missing alarm. So after `act` the queue gets none,
 * and the test waits at its deadLetterQueue. The last step of each case starts from the one under test.
 */
async function unprompted(settings, act) {
  const target = await server.queue();
  const source = await server.queue({ ...settings, deadLetterQueue: target.name });
  await act(source);
  const letter = await target.receive({ waitMs: 30_000 });
  const events = letter && (await source.events(`ids=${letter.id}`));
  return { letter, types: events?.map(({ type }) => type).filter((type) => type !== "forwarded") };
}

describe.concurrent("with no request, the alarm", () => {
  test("times a lease out", async ({ expect }) => {
    let lease = null;
    const { letter } = await unprompted({ visibilityTimeoutMs: 500, maxReceives: 1 }, async (queue) => {
      await queue.send("m");
      lease = await queue.receive();
    });

    expect(letter).toMatchObject({ id: lease.id, origin: { reason: "max-receives", deadAt: lease.leaseExpiresAt } });
  });

  test("expires a message, ahead of a later deadline that it was set for", async ({ expect }) => {
    const { letter } = await unprompted({}, async (queue) => {
      await queue.send({ body: "later", delayMs: 3_600_000 });
      await queue.send({ body: "sooner", ttlMs: 500 });
    });

    expect(letter).toMatchObject({ body: "sooner", origin: { reason: "expired", deadAt: letter.origin.sentAt + 500 } });
  });

  test("ends a delay, and is set again for the expiry", async ({ expect }) => {
    const { letter, types } = await unprompted({}, (queue) => queue.send({ body: "m", delayMs: 500, ttlMs: 500 }));

    expect(types).toEqual(["sent", "readied", "expired", "dead-lettered"]);
    expect(letter.origin.deadAt - letter.origin.sentAt).toBe(1000);
  });

  test("ends a backoff, and is set again for the expiry", async ({ expect }) => {
    const { types } = await unprompted({ backoff: { initialMs: 300 }, ttlMs: 3000 }, async (queue) => {
      await queue.send("m");
      await queue.post("/nack", { receipts: [(await queue.receive()).receipt] });
    });

    expect(types).toEqual(["sent", "received", "nacked", "readied", "expired", "dead-lettered"]);
  });
});

test("there is no route to move a real clock", async ({ expect }) => {
  expect((await server.call("POST", "/v1/clock", { advanceMs: 1 })).status).toBe(404);
});
