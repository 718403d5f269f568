import { expect, test } from "vitest";
import { cases } from "../fixtures/visibility.json";
import { bodiesOf, many, refusal, useServer } from "./served.ts";

const server = useServer({ manualClock: true });

/** Gives a function that moves the clock to a number of seconds from now. */
function stopwatch() {
  let reached = 0;
  return async (second) => {
    if (second > reached) await server.advance((second - reached) * 1000);
    reached = Math.max(reached, second);
  };
}

/** Plays a case as the fixture's `about` says. */
async function play({ messages, polls, work, timeout, maxReceives }) {
  const queue = await server.queue({ visibilityTimeoutMs: timeout * 1000, maxReceives });
  const advanceTo = stopwatch();
  if (messages.length > 0) await queue.send(...messages);
  const working = [];
  const ackUpTo = async (second) => {
    working.sort((a, b) => a.doneAt - b.doneAt);
    while (working[0]?.doneAt <= second) {
      const { doneAt, receipt, status } = working.shift();
      await advanceTo(doneAt);
      expect((await queue.call("POST", "/ack", { receipts: [receipt] })).status).toBe(status);
    }
  };

  const got = [];
  for (const [second, consumer] of polls) {
    await ackUpTo(second);
    await advanceTo(second);
    const lease = await queue.receive({ consumer });
    if (lease)
      working.push({ ...lease, doneAt: second + work[consumer], status: work[consumer] < timeout ? 200 : 409 });
    got.push(lease?.body ?? null);
  }
  await ackUpTo(Infinity);
  await server.advance(timeout * 1000);

  const byLastReceive = (a, b) => got.lastIndexOf(a) - got.lastIndexOf(b);
  const endedAs = async (state) => bodiesOf(await queue.messages(`state=${state}`)).sort(byLastReceive);
  const outcome = { got, done: await endedAs("acked"), dead: await endedAs("dead") };
  // Each move of the clock visits every queue.
  await queue.call("DELETE", "?force=true");
  return outcome;
}

test("a slow consumer's message goes to a fast one", async () => {
  const polls = [
    [0, "slow"],
    [1, "fast"],
    [30, "fast"],
    [31, "fast"],
  ];
  const outcome = await play({ messages: ["m1", "m2"], polls, work: { slow: 60, fast: 2 }, timeout: 30 });

  expect(outcome).toEqual({ got: ["m1", "m2", "m1", null], done: ["m2", "m1"], dead: [] });
});

test.each(cases.map((scenario, i) => [i, scenario]).filter(([i]) => i % 10 === 3))(
  "visibility case %i",
  async (_, scenario) => {
    const { got, done, dead } = scenario;

    expect(await play(scenario)).toEqual({ got, done, dead });
  },
);

test("a poison message is received at 0, 10 and 20 s, and is dead at 30", async () => {
  const queue = await server.queue({ visibilityTimeoutMs: 10_000, maxReceives: 3 });
  await queue.send("poison");
  for (const receives of [1, 2, 3]) {
    expect(await queue.receive()).toMatchObject({ receives });
    await server.advance(9999);
    expect(await queue.counts()).toMatchObject({ leased: 1 });
    await server.advance(1);
  }
  const [{ sentAt, dead }] = await queue.messages("state=dead");

  expect(dead).toMatchObject({ reason: "max-receives", at: sentAt + 30_000 });
});

test("a job that always fails is tried at 0, 1, 3 and 7 s, and one whose cause passes succeeds on the third", async () => {
  const queue = await server.queue();
  const advanceTo = stopwatch();
  await queue.send("always", "passes");
  const tried = { always: [], passes: [] };
  for (let second = 0; second <= 16; second++) {
    await advanceTo(second);
    for (const { body, receipt } of await queue.receiveAll()) {
      tried[body].push(second);
      await queue.post(body === "passes" && second >= 2 ? "/ack" : "/nack", { receipts: [receipt] });
    }
  }

  expect(tried).toEqual({ always: [0, 1, 3, 7], passes: [0, 1, 3] });
  expect(await queue.messages("state=*")).toMatchObject([{ state: "dead" }, { state: "acked" }]);
});

test("at maxDepth 5 the sixth send is refused", async () => {
  const queue = await server.queue({ maxDepth: 5 });
  await queue.send(...many(5));
  const sixth = await queue.call("POST", "/messages", "m5");

  expect(sixth).toMatchObject(refusal(429, "queue_full", "default"));
  expect(sixth.headers.get("retry-after")).toBe("1");
});

test("with drop-lowest an urgent message drops the oldest, and is received first", async () => {
  const queue = await server.queue({ maxDepth: 3, overflow: "drop-lowest" });
  await queue.send("a", "b", "c");
  await queue.send({ body: "urgent", priority: 3 });

  expect(bodiesOf(await queue.receiveAll())).toEqual(["urgent", "b", "c"]);
  expect(bodiesOf(await queue.messages("state=dropped"))).toEqual(["a"]);
});
