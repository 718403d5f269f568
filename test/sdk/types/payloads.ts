import { Foldq, idempotent } from "../../../client/sdk/index.ts";

const jobs = new Foldq({ url: location.origin, token: "t", fetch, WebSocket }).queue<{ size: number }>("jobs");

await jobs.send({ size: 1 });
// @ts-expect-error: the size is a number.
await jobs.send({ size: "large" });

await jobs.consume(idempotent(({ payload }) => payload.size.toFixed(), new Set<string>()));
// @ts-expect-error: there is no such field.
await jobs.consume(({ payload }) => payload.colour);
