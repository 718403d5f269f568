import { expect, test } from "vitest";
import { useServer } from "./broker.ts";
import { publishing } from "./raw-client.ts";

const newQueue = useServer();

const MIB = 1024 * 1024;

/** The ping's answer shows that the bytes behind it have been taken in. */
async function sendStart(client, packet, length) {
  const bytes = client.bytesOf(packet);
  client.send({ cmd: "pingreq" }, bytes.subarray(0, length));
  await client.next("pingresp");
  return bytes.subarray(length);
}

test("when half-sent packets fill the queue's memory, the largest makes way and a small one goes on", async () => {
  const queue = await newQueue();
  const stuck = [];
  for (let i = 0; i < 24; i++) {
    stuck.push(await queue.connect(`stuck${i}`));
    await sendStart(stuck[i], publishing("t", Buffer.alloc(MIB)), i === 3 ? MIB : MIB - 10);
  }
  const board = await queue.connect("board");

  board.send(await sendStart(board, publishing("t", "x".repeat(3000)), 2048));

  await board.next("puback");
  expect(await stuck[3].closed).toMatchObject({ code: 1013 });
  expect((await queue.consumer("stuck4")).online).toBe(true);
});
