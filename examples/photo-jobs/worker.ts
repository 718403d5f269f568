import { makeThumbnail } from "./pictures.ts";
import { photos } from "./queue.ts";

const [consumer = "worker", fate] = process.argv.slice(2);

const stop = new AbortController();
for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => stop.abort());

const { acked } = await photos.consume(
  async ({ payload }) => {
    if (fate === "crash") process.kill(process.pid, "SIGKILL");
    // Making a thumbnail twice does no harm. Work that does can be wrapped in `idempotent`.
    await makeThumbnail(payload.upload);
  },
  { consumer, concurrency: 8, signal: stop.signal, onError: (error) => console.log(`  ${consumer}: ${error}`) },
);

console.log(`  ${consumer} made ${acked} thumbnails`);
