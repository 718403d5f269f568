import { writeFile } from "node:fs/promises";
import { photos } from "./queue.ts";

/** What a web app does with an upload: save it, queue the slow part, and answer. */
export async function acceptUpload(upload: string, bytes: Uint8Array): Promise<string> {
  await writeFile(upload, bytes);
  const { id } = await photos.send({ upload });
  return id;
}
