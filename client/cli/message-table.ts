import type { Columns } from "./output.ts";

const PREVIEW_CHARACTERS = 60;

interface Shown {
  id: string;
  topic: string;
  receives: number;
  body?: string;
  bodyBase64?: string;
}

export const MESSAGE_COLUMNS: Columns<Shown> = {
  ID: ({ id }) => id,
  TOPIC: ({ topic }) => preview(topic),
  RECEIVES: ({ receives }) => receives,
};

export function bodyPreview({ body, bodyBase64 = "" }: Shown): string {
  return body === undefined ? `(${Buffer.byteLength(bodyBase64, "base64")} bytes)` : preview(body);
}

export function preview(text: string): string {
  return text.length > PREVIEW_CHARACTERS ? `${text.slice(0, PREVIEW_CHARACTERS).toWellFormed()}…` : text;
}
