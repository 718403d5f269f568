import { expect, test } from "vitest";
import { givenConsole, press, shows } from "./browser.ts";

const given = givenConsole();
const fill = (page, label, value) => page.getByLabel(label, { exact: true }).fill(value);

test("a newcomer makes a queue, sends a test message and follows it", async () => {
  const page = await given.open("");
  await press(page, "New queue");
  await fill(page, "Name", "first");
  await press(page, "Create");
  await page.getByRole("link", { name: "Send a test message" }).click();
  await fill(page, "Body", "hello");
  await fill(page, "Headers", "trace=a=b");
  await fill(page, "Delay", "5 min");
  await press(page, "Send");
  await page.getByRole("link", { name: "Follow its timeline" }).click();

  await shows(page, "Delayed for another 5 min");
  expect((await given.api("GET", "queues/first/messages")).messages).toMatchObject([
    { body: "hello", headers: { trace: "a=b" } },
  ]);
});

test("saving settings sends only what was edited, and a refusal keeps what was typed", async () => {
  await given.queue("tuned", [], { alerts: { url: `${given.server.url}/hook`, secret: "hush", depth: 50 } });
  const page = await given.open("/queues/tuned/settings");
  await fill(page, "visibilityTimeoutMs", "2 min");
  await fill(page, "alerts.depth", "70");
  await fill(page, "maxReceives", "0");
  await given.api("PATCH", "queues/tuned", { maxInFlight: 77 });
  await press(page, "Save changes");
  await shows(page.getByRole("alert"), "maxReceives");
  await fill(page, "maxReceives", "");
  await press(page, "Save changes");
  await shows(page, "Saved");

  const settings = async () => (await given.api("GET", "queues/tuned")).settings;
  expect(await settings()).toMatchObject({
    visibilityTimeoutMs: 120_000,
    maxReceives: null,
    maxInFlight: 77,
    alerts: { depth: 70 },
  });

  await fill(page, "alerts.url", "");
  await press(page, "Save changes");
  await shows(page, "Saved alerts.");
  expect((await settings()).alerts).toBeNull();
});

test("a subscription is added, overrides a setting, and inherits it again", async () => {
  await given.queue("fanned");
  const page = await given.open("/queues/fanned/settings");
  await press(page, "New subscription");
  await fill(page, "Name", "audit");
  await fill(page, "Topic filter", "orders/#");
  await press(page, "Create");
  await shows(page, "It takes every delivery setting from the queue.");
  await page.getByLabel("lateAck").selectOption("accept");
  await press(page, "Save changes");
  await shows(page, "Saved lateAck.");
  const audit = () => given.api("GET", "queues/fanned/subscriptions/audit");
  expect((await audit()).overrides).toEqual({ lateAck: "accept" });

  await press(page, "Inherit lateAck");
  await shows(page, "It takes every delivery setting from the queue.");
  expect(await audit()).toMatchObject({ filters: ["orders/#"], settings: { lateAck: "reject" } });
  expect(await page.getByLabel("lateAck").inputValue()).toBe("reject");
});

test("deleting a queue takes its name, and its address then says that it is gone", async () => {
  await given.queue("doomed", [{ body: "a" }]);
  const page = await given.open("/queues/doomed/settings");
  await press(page, "Delete queue");
  await press(page.getByRole("dialog"), "Delete queue");
  await shows(page, "Type doomed to go ahead.");
  await fill(page, "Type its name", "doomed");
  await page.keyboard.press("Enter");
  await page.getByRole("heading", { name: "Queues", exact: true }).waitFor();
  await page.goBack();
  await shows(page, "There is no queue named doomed");
  expect((await given.server.call("GET", "/v1/queues/doomed")).status).toBe(404);
});

test("a key that only reads can look but not purge, and is signed out once revoked", async () => {
  await given.queue("viewed", [{ body: "a" }]);
  const admin = await given.open("/keys");
  await press(admin, "New key");
  await fill(admin, "Name", "viewer");
  await fill(admin, "Queues", "viewed");
  await admin.getByLabel("send").uncheck();
  await admin.getByLabel("read").check();
  await press(admin, "Create");
  const token = await admin.locator("dialog code").first().textContent();
  await press(admin, "Done");

  const viewer = await given.open("/queues/viewed/messages?state=ready", { token });
  await press(viewer, "Purge these");
  await shows(viewer.getByRole("alert"), "admin");

  await press(admin, "Revoke");
  await fill(admin, "Type its name", "viewer");
  await press(admin.getByRole("dialog"), "Revoke");
  await shows(admin, "No keys yet");
  await viewer.reload();
  await viewer.getByLabel("Token").waitFor();
  expect((await given.api("GET", "queues/viewed")).counts.ready).toBe(1);
});

test("the keyboard alone reaches a message", async () => {
  const ids = await given.queue("keyed", [{ body: "a" }, { body: "b" }]);
  const page = await given.open("/queues/keyed");
  await page.locator(".tabs").waitFor();
  await page.keyboard.press("2");
  await page.locator('td[data-title="Body"]').first().waitFor();
  for (const key of ["j", "j", "Enter"]) await page.keyboard.press(key);
  await page.locator(".timeline").waitFor();
  expect(page.url()).toContain(ids[1]);
});

test("no page is wider than a phone", async () => {
  const long = "x".repeat(200);
  const [id] = await given.queue("n".repeat(80), [{ body: long, topic: long, headers: { long } }, { body: "b" }]);
  await given.work("n".repeat(80), long, "nack", { reason: long, deadLetter: true });
  const page = await given.open("", { viewport: { width: 360, height: 700 } });
  const tabs = ["", "messages", `messages/${id}`, "dead", "devices", "events", "repair", "send", "settings"];
  for (const path of ["", "/keys", ...tabs.map((tab) => `/queues/${"n".repeat(80)}/${tab}`)]) {
    await page.goto(`${given.server.url}/console${path}`);
    await page.waitForFunction(() => document.querySelector(".panel") && !document.querySelector(".loading"));
    expect(await page.evaluate("document.documentElement.scrollWidth"), path).toBeLessThanOrEqual(360);
  }
});

test("the theme follows the system until another is chosen", async () => {
  const page = await given.open("", { colorScheme: "dark" });
  const red = () => page.evaluate(() => Number(getComputedStyle(document.body).backgroundColor.match(/\d+/)[0]));
  expect(await red()).toBeLessThan(50);
  await press(page, "Light");
  await page.reload();
  expect(await red()).toBeGreaterThan(200);
});
