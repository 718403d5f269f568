import { expect, test } from "vitest";
import { givenConsole, press, shows } from "./browser.ts";

const given = givenConsole();
const countsOf = async (name) => (await given.api("GET", `queues/${name}`)).counts;
const link = (page, name) => page.getByRole("link", { name }).first().click();

test("an operator finds a poison message, reads why it died, redrives it and sees it acked", async () => {
  await given.queue("orders", [{ body: "order 17" }], { maxReceives: 2, backoff: { initialMs: 0 } });
  await given.work("orders", "packer-1", "nack", { reason: "no such product" });
  await given.work("orders", "packer-2", "nack", { reason: "no such product" });

  const page = await given.open("");
  await link(page, "orders");
  await link(page, "Dead letters");
  await link(page, "no such product");
  await shows(page, 'all 2 of its attempts failed, and the last error was "no such product"');
  await shows(page.locator(".timeline"), "packer-2");

  await press(page, "Redrive");
  await press(page, "Redrive 1");
  await shows(page, "Redrove 1 delivery.");
  await press(page, "Close");
  await given.work("orders", "packer-3", "ack");

  await shows(page, "Acked by packer-3");
  expect(await page.locator(".timeline strong").allTextContents()).toEqual(
    "sent received nacked received nacked dead-lettered redriven received acked".split(" "),
  );
});

test("redriving one cause leaves the others dead", async () => {
  await given.queue("causes", [{ body: "a" }, { body: "b" }, { body: "c" }]);
  for (const reason of ["disk full", undefined, "disk full"])
    await given.work("causes", "w", "nack", { reason, deadLetter: true });

  const page = await given.open("/queues/causes/dead");
  await press(page.getByRole("row", { name: "No error was given" }), "Redrive");
  await press(page, "Redrive 1");
  await shows(page, "Redrove 1 delivery.");

  expect((await given.api("GET", "queues/causes/dead")).causes).toMatchObject([{ error: "disk full", count: 2 }]);
});

test("a replay is a dry run until it is confirmed, and takes only what was selected", async () => {
  await given.queue("undo", [{ body: "a" }, { body: "b" }, { body: "c" }]);
  for (const consumer of ["good", "bad-deploy", "bad-deploy"]) await given.work("undo", consumer, "ack");

  const page = await given.open("/queues/undo/repair");
  await press(page, "Dry run");
  await shows(page, "Give a period, a consumer");
  await page.getByLabel("Consumer").fill("bad-deploy");
  await press(page, "Dry run");
  await shows(page, "2 deliveries would run again");
  expect(await countsOf("undo")).toMatchObject({ ready: 0 });

  await press(page, "Replay 2");
  await shows(page, "Replayed 2 deliveries.");
  expect(await countsOf("undo")).toMatchObject({ ready: 2 });

  await press(page, "Close");
  await press(page, "Verify");
  await shows(page, /The stored state agrees with \d+ events/);
});

test("a message is found by topic, header, consumer, time or id, ended or not", async () => {
  const [id] = await given.queue("search", [
    { body: "first", topic: "eu/1" },
    { body: "second", topic: "us/1", headers: { trace: "t7" } },
  ]);
  await given.work("search", "packer", "ack");
  const later = await given.advance(3_600_000);
  await given.api("POST", "queues/search/send", { messages: [{ body: "third", topic: "us/2" }] });
  const page = await given.open("/queues/search/messages", { timezoneId: "Asia/Tokyo" });
  const bodies = () => page.locator('td[data-title="Body"]').allTextContents();
  const inTokyo = new Date(later + 9 * 3_600_000).toISOString().slice(0, 16);

  for (const [label, value, found] of [
    ["Topic", "us/+", ["second", "third"]],
    ["Header", "trace=t7", ["second"]],
    ["Consumer", "packer", ["first"]],
    ["From", inTokyo, ["third"]],
    ["Id", id, ["first"]],
  ]) {
    await page.getByLabel(label, { exact: true }).fill(value);
    await press(page, "Search");
    await expect.poll(bodies, { timeout: 30_000 }).toEqual(found);
    await link(page, "Clear");
  }
  await page.getByLabel("Find a message").fill(id);
  await page.keyboard.press("Enter");
  await shows(page, "Acked by packer");
});

test("the slider goes back to the counts and messages of the past, at an address that can be shared", async () => {
  await given.queue("past", [{ body: "then" }, { body: "then too" }]);
  await given.advance(600_000);
  await given.api("POST", "queues/past/purge", { states: ["ready"] });
  await given.advance(600_000);

  const page = await given.open("/queues/past");
  await page.getByRole("link", { name: "ready 0" }).waitFor();
  await page.getByLabel("Back in time").fill("60");
  await page.getByRole("link", { name: "ready 2" }).waitFor();
  await page.reload();
  await link(page, "ready 2");

  await shows(page, "The queue as it was at");
  await shows(page, "then too");
  await link(page, "Back to now");
  await shows(page, "No messages here");

  await page.goto(`${given.server.url}/console/queues/past?at=5`);
  const refusal = await given.server.call("GET", "/v1/queues/past?at=5");
  await shows(page.getByRole("alert"), refusal.json.error.message);
});

test("it says why nothing moves, and a pause can be lifted there", async () => {
  await given.queue("stuck", [{ body: "a" }], { paused: true });
  const page = await given.open("/queues/stuck");
  await shows(page, "subscription default is paused");
  await press(page, "Resume");
  await shows(page, "no consumer is connected");
  expect((await given.api("GET", "queues/stuck")).settings.paused).toBe(false);
});

test("queues are listed with the oldest ready message first", async () => {
  await given.queue("age-a");
  await given.queue("age-c", [{ body: "old" }]);
  await given.advance(7_200_000);
  await given.queue("age-b", [{ body: "new" }]);

  const page = await given.open("?prefix=age-");
  await shows(page.getByRole("row", { name: /age-c 2 h/ }), "no consumer is connected");
  await expect
    .poll(() => page.locator("td.lead").allTextContents(), { timeout: 30_000 })
    .toEqual(["age-c", "age-b", "age-a"]);
});
