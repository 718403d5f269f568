/** A failure that its user can cure. The message is one line and says how, so it is shown without a stack. */
export class ServerError extends Error {
  override name = "ServerError";
}

/** The code of a system error, such as `ENOENT`. */
export function errorCode(error: unknown): string | undefined {
  return error instanceof Error && "code" in error ? String(error.code) : undefined;
}
