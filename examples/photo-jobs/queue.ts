import { Foldq } from "foldq";

export interface PhotoJob {
  /** The path of the uploaded file. */
  upload: string;
}

const foldq = new Foldq({
  url: process.env.FOLDQ_URL ?? "http://127.0.0.1:8787",
  token: process.env.FOLDQ_TOKEN ?? "",
});

export const photos = foldq.queue<PhotoJob>("photo-jobs");
