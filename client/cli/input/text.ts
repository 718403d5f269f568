import { constants, isUtf8 } from "node:buffer";
import { Failure } from "../failure.ts";

const LINE_END = /\r\n|\r|\n/;

export function lineAt(text: string, offset: number): number {
  return text.slice(0, offset).split(LINE_END).length;
}

/** The text of a JSON file in UTF-8 or UTF-16. Any other encoding would have to be guessed, and a guess changes bodies. */
export function decodeText(bytes: Buffer, name: string): string {
  if (bytes.length > constants.MAX_STRING_LENGTH) {
    throw new Failure(`${name} is over 512 MiB. Cut it into parts with \`split -C 400M\`, and give them in order.`);
  }
  const start = bytes.toString("hex", 0, 4);
  if (/^(1f8b|504b0304)/.test(start)) throw new Failure(`${name} is compressed. Unpack it first.`);
  if (/^(0000|....0000)/.test(start)) throw new Failure(`${name} is UTF-32, or is not text. Save it as UTF-8.`);
  // JSON starts with an ASCII character, so without a byte-order mark its zero byte gives the order.
  if (/^(fffe|..00)/.test(start)) return decodeUtf16(bytes, name, "LE");
  if (/^(feff|00)/.test(start)) return decodeUtf16(bytes, name, "BE");
  if (isUtf8(bytes)) return bytes.toString("utf8");
  const lines = bytes.toString("latin1").split(LINE_END);
  const line = lines.findIndex((each) => !isUtf8(Buffer.from(each, "latin1"))) + 1;
  throw new Failure(`${name}, line ${line}: this is not UTF-8. Save the file as UTF-8.`);
}

function decodeUtf16(bytes: Buffer, name: string, order: "LE" | "BE"): string {
  if (bytes.length % 2 === 1) throw new Failure(`${name} is UTF-16 that ends in half a character. Save it as UTF-8.`);
  const text = (order === "BE" ? Buffer.from(bytes).swap16() : bytes).toString("utf16le");
  if (text.isWellFormed()) return text;
  const line = lineAt(text, text.search(/\p{Surrogate}/u));
  throw new Failure(`${name}, line ${line}: this is not valid UTF-16. Save the file as UTF-8.`);
}
