import { Failure } from "../failure.ts";
import { nameOf, readBytes } from "./bytes.ts";
import { decodeText, lineAt } from "./text.ts";

/** One JSON value of a file. */
export interface JsonRecord {
  value: unknown;
  /** As it was written, for `value` has lost the digits that a double cannot hold. */
  text: string;
  /** A failure that names the file and the line. */
  fail(problem: string): Failure;
}

interface Span {
  start: number;
  end: number;
}

/** Reads NDJSON, values that are spread over several lines as `jq` prints them, or the items of one JSON array. */
export async function readRecords(path: string): Promise<JsonRecord[]> {
  const name = nameOf(path);
  const text = decodeText(await readBytes(path), name);
  const failAt = (offset: number, problem: string) => new Failure(`${name}, line ${lineAt(text, offset)}: ${problem}`);

  const parse = ({ start, end }: Span): JsonRecord => {
    const source = text.slice(start, end);
    try {
      return { value: JSON.parse(source), text: source, fail: (problem) => failAt(start, problem) };
    } catch (error) {
      const cause = (error as SyntaxError).message.replace(/( in JSON)? at position.*| is not valid JSON$/s, "");
      throw failAt(start, `the value that starts here is not valid JSON: ${cause}.`);
    }
  };

  const spans = valuesIn(text, 0, text.length);
  const [first] = spans;
  if (first && spans.length === 1 && text[first.start] === "[") {
    const isClosed = text[first.end - 1] === "]";
    const items = valuesIn(text, first.start + 1, first.end - Number(isClosed)).map(parse);
    if (isClosed) return items;
    throw failAt(first.end, "the file ends before its array does. It may have been cut short.");
  }
  return spans.map((span, i) => {
    const record = parse(span);
    const gap = text.slice(spans[i - 1]?.end ?? 0, span.start);
    // Otherwise `1,000` and `12 34` would each pass for two values.
    if (i > 0 && !/[\r\n]/.test(gap) && !record.text.startsWith("{")) {
      throw record.fail("this line has more than one JSON value. Give each a line of its own.");
    }
    return record;
  });
}

/** The JSON of an object's member, with its numbers as written and no spaces between tokens. */
export function exactMember(objectText: string, name: string): string | undefined {
  const parts = valuesIn(objectText, 1, objectText.length - 1, ":").map(({ start, end }) =>
    objectText.slice(start, end),
  );
  const key = parts.findLastIndex((part, i) => i % 2 === 0 && JSON.parse(part) === name);
  return key < 0 ? undefined : compact(parts[key + 1] ?? "");
}

export function compact(json: string): string {
  let result = "";
  for (let at = 0; at < json.length; ) {
    const quote = json.indexOf('"', at);
    const stringStart = quote < 0 ? json.length : quote;
    const stringEnd = endOfString(json, stringStart, json.length);
    result += json.slice(at, stringStart).replace(/\s+/g, "") + json.slice(stringStart, stringEnd);
    at = stringEnd;
  }
  return result;
}

/** Only finds where values start and end, and leaves it to `JSON.parse` to say whether they are right. */
function valuesIn(text: string, from: number, to: number, moreSeparators = ""): Span[] {
  // `\s` takes in the byte-order marks of files that were joined. DOS ends a file with Ctrl-Z.
  const separator = new RegExp(`[\\s,\\x1a\\x1e${moreSeparators}]`);
  const spans: Span[] = [];
  for (let at = from; at < to; ) {
    if (separator.test(text.charAt(at))) {
      at += 1;
      continue;
    }
    const start = at;
    let depth = 0;
    do {
      const character = text[at];
      if (character === "{" || character === "[") depth += 1;
      else if (character === "}" || character === "]") depth -= 1;
      at = character === '"' ? endOfString(text, at, to) : at + 1;
    } while (at < to && (depth > 0 || !(text[at] === "{" || separator.test(text.charAt(at)))));
    spans.push({ start, end: at });
  }
  return spans;
}

function endOfString(text: string, start: number, to: number): number {
  let at = start + 1;
  while (at < to && text[at] !== '"') at += text[at] === "\\" ? 2 : 1;
  return Math.min(at + 1, to);
}
