import { expect, onTestFinished, test } from "vitest";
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

/** Clients that have each sent about 1 MiB of a packet, the fourth a little more than the rest. */
async function givenStuck(queue, count) {
  const stuck = [];
  for (let i = 0; i < count; i++) {
    stuck.push(await queue.connect(`stuck${i}`));
    await sendStart(stuck[i], publishing("t", Buffer.alloc(MIB)), i === 3 ? MIB : MIB - 10);
  }
  onTestFinished(async () => {
    for (const [i, client] of stuck.entries()) await queue.drop(client, `stuck${i}`);
  });
  return stuck;
}

test("when half-sent packets fill the queue's memory, the largest makes way and a small one goes on", async () => {
  const queue = await newQueue();
  const stuck = await givenStuck(queue, 24);
  const board = await queue.connect("board");

  board.send(await sendStart(board, publishing("t", "x".repeat(3000)), 2048));

  await board.next("puback");
  expect(await stuck[3].closed).toMatchObject({ code: 1013 });
  expect((await queue.consumer("stuck4")).online).toBe(true);
});

test("a queue has only the room that its neighbours leave, but always enough for small packets", async () => {
  const [neighbour, queue] = [await newQueue(), await newQueue()];
  const stuck = await givenStuck(neighbour, 24);
  const large = publishing("t", Buffer.alloc(MIB));
  const [board, camera] = [await queue.connect("board"), await queue.connect("camera")];
  const rest = await sendStart(board, publishing("t", "x".repeat(3000)), 2048);

  await sendStart(camera, large, MIB / 2);
  expect(await queue.consumer("camera")).toMatchObject({ online: false });
  expect(await camera.closed).toMatchObject({ code: 1013 });
  board.send(rest);
  await board.next("puback");

  await neighbour.drop(stuck[0], "stuck0");
  const again = await queue.connect("camera");
  again.send(await sendStart(again, large, MIB / 2));
  await again.next("puback");
});
