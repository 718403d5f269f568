import type { Redis } from "ioredis";
import { BATCH, BODY, CLIENTS, type Contender } from "../load.ts";
import type { RedisServer } from "./redis.ts";

const STREAM = "stream";
const GROUP = "workers";

type Read = [stream: string, entries: [id: string, fields: string[]][]][] | null;

/** A pipeline of XADDs, one XREADGROUP and one XACK. Acked entries stay in the stream, as they do in Foldq's log. */
export async function redisStreams(server: RedisServer): Promise<Contender> {
  const admin = server.connect();
  const clients = Array.from({ length: CLIENTS }, () => server.connect());
  await admin.xgroup("CREATE", STREAM, GROUP, "0", "MKSTREAM");
  return {
    name: `Redis Streams (Redis ${server.version})`,
    async cycle(client) {
      const redis = clients[client] as Redis;
      const pipeline = redis.pipeline();
      for (let i = 0; i < BATCH; i++) pipeline.xadd(STREAM, "*", "body", BODY);
      await pipeline.exec();
      const read = (await redis.xreadgroup(
        "GROUP",
        GROUP,
        `c${client}`,
        "COUNT",
        BATCH,
        "STREAMS",
        STREAM,
        ">",
      )) as Read;
      await redis.xack(STREAM, GROUP, ...(read?.[0]?.[1] ?? []).map(([id]) => id));
    },
    async tally() {
      const [group = []] = (await admin.xinfo("GROUPS", STREAM)) as unknown[][];
      const field = (name: string) => Number(group[group.indexOf(name) + 1]);
      return { acked: field("entries-read") - field("pending"), left: field("lag") + field("pending") };
    },
  };
}
