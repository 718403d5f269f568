import { expect, test } from "vitest";
import { check } from "./checker.ts";
import { bodyOf, leaseOf, Records } from "./records.ts";

/** Records written by hand, one client's act at a time. */
class Story extends Records {
  send(options?) {
    const message = this.draft(options);
    this.confirm(message, `id-${message.serial}`);
    return message;
  }

  receive(message, { backlog = "work", receives = 1, id = `id-${message.serial}`, askedAt = this.now } = {}) {
    const lease = leaseOf({ body: bodyOf(message), id, receives });
    this.received(backlog, [lease], askedAt);
    return lease;
  }

  /** Its ack gets no answer. */
  tryToFinish(message, options = {}) {
    const lease = this.receive(message, options);
    this.acking(options.backlog ?? "work", [lease]);
    return lease;
  }

  finish(message, options = {}) {
    this.acked(options.backlog ?? "work", [this.tryToFinish(message, options)]);
  }

  reject(message) {
    this.rejecting("work", [this.receive(message)]);
  }

  receiveRun(...messages) {
    const leases = messages.map((each) => leaseOf({ body: bodyOf(each), id: `id-${each.serial}`, receives: 1 }));
    this.received("work", leases);
    this.acking("work", leases);
  }
}

function kindsIn(tell, { sent = 1, forwarded = 0, arrived = forwarded } = {}) {
  const story = new Story();
  tell(story);
  const violations = check(story, { work: { sent, forwarded }, dead: { sent: arrived } });
  return [...new Set(violations.map(({ kind }) => kind))];
}

const pair = (story) => [story.send({ group: "g" }), story.send({ group: "g" })];

test("what a bad network can do to a sound server is no violation", () => {
  const tell = (story) => {
    story.draft();
    story.finish(story.draft());
    story.refuse(story.draft());

    const [first, second] = pair(story);
    const askedAt = story.now;
    story.tryToFinish(first);
    story.finish(first, { receives: 3 });
    story.reject(second);
    story.receive(first, { receives: 2, askedAt });
    story.finish(second, { backlog: "dead" });

    story.receiveRun(story.send({ group: "run" }), story.send({ group: "run" }));
  };

  expect(kindsIn(tell, { sent: 5, forwarded: 1 })).toEqual([]);
});

test("a dead letter's attempts are counted alike over HTTP and SQS", () => {
  const delivery = { body: bodyOf({ serial: 0 }), id: "id-0" };

  expect(leaseOf({ ...delivery, receives: 1, origin: { receives: 2 } })).toEqual(leaseOf({ ...delivery, receives: 3 }));
});

test("lost: a confirmed send is never delivered", () => {
  expect(kindsIn((story) => story.send(), { sent: 0 })).toEqual(["lost"]);
});

test("lost: a delivery that nobody acked does not come again", () => {
  const tell = (story) => {
    const message = story.draft();
    story.tryToFinish(message);
    story.receive(message, { receives: 2 });
  };

  expect(kindsIn(tell)).toEqual(["lost"]);
});

test("lost: a dead letter never reaches the other queue", () => {
  expect(kindsIn((story) => story.reject(story.send()))).toEqual(["lost"]);
});

test("lost: a message skips the MQTT session", () => {
  expect(kindsIn((story) => story.finish(story.send({ isWatched: true })))).toEqual(["lost"]);
});

test.each([
  ["was never sent", bodyOf({ serial: 7 })],
  ["has a changed byte", bodyOf({ serial: 0 }).replace(".", "!")],
])("unsent: a body %s", (_, body) => {
  const tell = (story) => {
    story.finish(story.send());
    story.received("work", [leaseOf({ body, id: "id-0", receives: 1 })]);
  };

  expect(kindsIn(tell)).toEqual(["unsent"]);
});

test("refused: a refused message is delivered", () => {
  const tell = (story) => {
    const message = story.draft({ isOversized: true });
    story.refuse(message);
    story.finish(message);
  };

  expect(kindsIn(tell)).toEqual(["refused"]);
});

test("torn: half of an unanswered batch is delivered", () => {
  const tell = (story) => {
    story.draft({ batch: 1 });
    story.finish(story.draft({ batch: 1 }));
  };

  expect(kindsIn(tell)).toEqual(["torn"]);
});

test("duplicated: a repeated dedup key is given a new id", () => {
  const tell = (story) => {
    const message = story.send();
    story.confirm(message, "another");
    story.finish(message);
  };

  expect(kindsIn(tell)).toEqual(["duplicated"]);
});

test("duplicated: a QoS 2 publish is delivered under two ids", () => {
  const tell = (story) => {
    const message = story.draft();
    story.confirm(message);
    for (const id of ["one", "another"]) story.tryToFinish(message, { id });
  };

  expect(kindsIn(tell)).toEqual(["duplicated"]);
});

test.each([
  ["to a later receive", {}, {}],
  ["as a later attempt, on a socket that was already open", { receives: 2, askedAt: 0 }, {}],
  ["as a dead letter", { backlog: "dead" }, { forwarded: 1 }],
])("returned: an acked message comes %s", (_, again, counts) => {
  const tell = (story) => {
    const message = story.send();
    story.finish(message);
    story.finish(message, again);
  };

  expect(kindsIn(tell, counts)).toEqual(["returned"]);
});

test("disordered: a message comes while its elder is held", () => {
  const tell = (story) => {
    const [first, second] = pair(story);
    const held = story.receive(first);
    story.finish(second);
    story.acking("work", [held]);
  };

  expect(kindsIn(tell, { sent: 2 })).toEqual(["disordered"]);
});

test("disordered: a message comes again after its junior", () => {
  const tell = (story) => {
    const [first, second] = pair(story);
    story.tryToFinish(first);
    story.finish(second);
    story.finish(first, { receives: 2 });
  };

  expect(kindsIn(tell, { sent: 2 })).toEqual(["disordered"]);
});

test("disordered: a run is backwards", () => {
  expect(kindsIn((story) => story.receiveRun(...pair(story).reverse()), { sent: 2 })).toEqual(["disordered"]);
});

test("miscounted: a dead letter arrives twice", () => {
  const tell = (story) => {
    const message = story.send();
    story.reject(message);
    story.finish(message, { backlog: "dead" });
  };

  expect(kindsIn(tell, { forwarded: 1, arrived: 2 })).toEqual(["miscounted"]);
});
