import { execFile } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { afterAll, beforeAll, expect, test } from "vitest";

const SOURCE = join(import.meta.dirname, "../../examples/esp32/outbox/src");
const PORTABLE = ["flash_ring.c", "outbox.c", "outbox_wire.c"].map((name) => join(SOURCE, name));
const STRICT = ["-std=c11", "-pedantic", "-Wall", "-Wextra", "-Wconversion", "-Wshadow", "-Werror", `-I${SOURCE}`];
const SANITIZED = ["-O2", "-g", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"];

const folder = mkdtempSync(join(tmpdir(), "foldq-outbox-"));
const run = (program, ...args) => promisify(execFile)(program, args, { cwd: folder });

beforeAll(async () => {
  for (const name of ["outbox_rules", "power_cuts"]) {
    await run("gcc", ...STRICT, ...SANITIZED, ...PORTABLE, join(import.meta.dirname, `${name}.c`), "-o", name);
  }
});
afterAll(() => rmSync(folder, { recursive: true }));

test.each([
  ["keys sort across reboots, and never repeat after an erase or a restored image", "keys"],
  ["a full outbox says so, and keeps what it has", "full"],
  ["the third refusal sets an entry aside, with reboots between them", "refusals"],
  ["a full queue, a bad token or an unknown answer never counts against an entry", "blameless"],
  ["with no room to set an entry aside, it says so and loses nothing", "aside_full"],
  ["a late or repeated answer does not settle the next entry", "late_verdict"],
  ["bad input is refused before anything is written", "bad_input"],
  ["a partition of junk starts empty, and a small or resized one is refused", "partitions"],
])("%s", async (_, rule) => {
  expect(await run("./outbox_rules", rule)).toEqual({ stdout: "", stderr: "" });
});

test.each([
  ["readings", "power cut"],
  ["commands", "power cut"],
  ["readings", "error"],
  ["commands", "error"],
])("%s survive each write and erase being torn by: %s", async (what, fault) => {
  const { operations, erases, lives } = JSON.parse((await run("./power_cuts", what, fault)).stdout);
  // A ring has two sectors, so the third erase is of one that held records.
  expect(erases).toBeGreaterThanOrEqual(3);
  expect(lives).toBe(operations * 8);
});

test("the largest entries fit their JSON frames and MQTT topics, byte for byte", async () => {
  const lines = (await run("./outbox_rules", "frames")).stdout.trimEnd().split("\n");
  expect(lines).toHaveLength(221);
  lines.forEach((line, length) => {
    const [mqttTopic, json] = line.split(" ");
    const frame = JSON.parse(json);
    expect(frame).toEqual({
      op: "send",
      ref: 2 ** 32 - 1,
      topic: "t".repeat(221 - length),
      dedupKey: expect.stringMatching(/^[0-9a-f]{16}-[0-9a-f]{8}-[0-9a-f]{8}$/),
      bodyBase64: Buffer.from(Array.from({ length }, (_, i) => i * 7)).toString("base64"),
    });
    expect(mqttTopic).toBe(`$opts/dedupKey=${frame.dedupKey}/${frame.topic}`);
  });
});

test("it compiles for the ESP32-C3, and needs only string functions", async () => {
  const target = ["-march=rv32imc", "-mabi=ilp32", "-Os", "-Wstack-usage=640"];
  await run("riscv64-unknown-elf-gcc", "--specs=picolibc.specs", ...target, ...STRICT, "-c", ...PORTABLE);
  const { stdout } = await run("riscv64-unknown-elf-nm", "-uj", "flash_ring.o", "outbox.o", "outbox_wire.o");
  const needed = stdout.split("\n").filter((name) => name !== "" && !name.startsWith("ring_"));
  expect(needed).toContain("memcpy");
  expect(needed.filter((name) => !/^(mem(cpy|cmp|set)|str(len|chr|n?cmp|cpy)|snprintf)$/.test(name))).toEqual([]);
});
