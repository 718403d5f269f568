import { readFile, writeFile } from "node:fs/promises";

/** Square grey pictures as PGM, a format so simple that the example needs no image library. */

const SIDE = 64;
const THUMBNAIL_SIDE = 16;

const header = (side: number) => Buffer.from(`P5 ${side} ${side} 255\n`);

function draw(side: number, shade: (x: number, y: number) => number): Buffer {
  const pixels = Uint8Array.from({ length: side * side }, (_, i) => shade(i % side, Math.floor(i / side)));
  return Buffer.concat([header(side), pixels]);
}

export function takePhoto(): Buffer {
  const exposure = Math.random() * 4;
  return draw(SIDE, (x, y) => (x ^ y) * exposure);
}

export async function makeThumbnail(upload: string): Promise<void> {
  const pixels = (await readFile(upload)).subarray(header(SIDE).length);
  if (pixels.length < SIDE * SIDE) throw new Error("the upload is cut short");
  const step = SIDE / THUMBNAIL_SIDE;
  const thumbnail = draw(THUMBNAIL_SIDE, (x, y) => pixels.readUInt8((y * SIDE + x) * step));
  await writeFile(upload.replace(/\.pgm$/, ".small.pgm"), thumbnail);
}
