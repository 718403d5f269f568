import { Buffer } from "node:buffer";
import type { Bytes, Message } from "../core/message.ts";
import { checksum, StorageError } from "./disk.ts";

/**
 * The messages of one log row:
 *
 *     checksum (4 bytes) | text length (4 bytes) | text in UTF-8 | binary
 *
 * The text is a line of JSON that describes each message, and then every textual body and header value. The
 * description holds only their lengths, so nothing grows by escaping, and a whole row is encoded in one call.
 */

const PREFIX_BYTES = 8;

/** Characters of the text if not negative, or else the complement of a count of bytes of the binary. */
type Length = number;

type Description = [
  seq: number,
  body: Length,
  topic: string,
  sentAt: number,
  size: number,
  contentType: string | null,
  headers: [name: string, value: Length, type: string | null][] | null,
  groupKey: string | null,
  ttlMs: number | null,
  extra: Message["extra"] | null,
];

export type Messages = [seq: number, message: Message][];

export function encodePayload(rowId: number, messages: Messages): Uint8Array {
  const texts: string[] = [];
  const binaries: Uint8Array[] = [];
  const add = (bytes: Bytes): Length => {
    if (typeof bytes === "string") texts.push(bytes);
    else binaries.push(bytes);
    return typeof bytes === "string" ? bytes.length : ~bytes.length;
  };
  const descriptions = messages.map(([seq, message]): Description => {
    const { topic, sentAt, size, contentType = null, groupKey = null, ttlMs = null, extra = null } = message;
    const body = add(message.body);
    const headers = message.headers?.map(({ name, value, type = null }) => [name, add(value), type]) ?? null;
    return [seq, body, topic, sentAt, size, contentType, headers as Description[6], groupKey, ttlMs, extra];
  });

  const text = Buffer.from(`${JSON.stringify(descriptions)}\n${texts.join("")}`);
  const payload = Buffer.concat([new Uint8Array(PREFIX_BYTES), text, ...binaries]);
  payload.writeUInt32BE(text.length, 4);
  payload.writeUInt32BE(checksum(rowId, payload.subarray(4)), 0);
  return payload;
}

export function decodePayload(rowId: number, stored: Uint8Array): Messages {
  const payload = Buffer.from(stored.buffer, stored.byteOffset, stored.length);
  if (payload.length < PREFIX_BYTES || payload.readUInt32BE(0) !== checksum(rowId, payload.subarray(4))) {
    throw new StorageError(`The messages in row ${rowId} of log fail their checksum.`);
  }
  let binaryAt = PREFIX_BYTES + payload.readUInt32BE(4);
  const text = payload.toString("utf8", PREFIX_BYTES, binaryAt);
  let textAt = text.indexOf("\n") + 1;
  const descriptions = JSON.parse(text.slice(0, textAt)) as Description[];

  const take = (length: Length): Bytes => {
    if (length >= 0) {
      textAt += length;
      return text.slice(textAt - length, textAt);
    }
    binaryAt += ~length;
    // A copy, since a view would carry the whole row with it over RPC.
    return new Uint8Array(stored.subarray(binaryAt - ~length, binaryAt));
  };
  return descriptions.map(([seq, body, topic, sentAt, size, contentType, headers, groupKey, ttlMs, extra]) => [
    seq,
    {
      body: take(body),
      contentType: contentType ?? undefined,
      topic,
      headers: headers?.map(([name, value, type]) => ({ name, value: take(value), type: type ?? undefined })),
      groupKey: groupKey ?? undefined,
      ttlMs: ttlMs ?? undefined,
      sentAt,
      size,
      extra: extra ?? undefined,
    },
  ]);
}
