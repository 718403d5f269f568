import type { DirectoryObject } from "./durable/directory.ts";
import type { QueueObject } from "./durable/queue.ts";

export interface Env {
  QUEUES: DurableObjectNamespace<QueueObject>;
  DIRECTORY: DurableObjectNamespace<DirectoryObject>;
  /** A secret. Without it, everything is refused. */
  FOLDQ_ADMIN_TOKEN?: string;
  /** What one queue may store. Unset, it is the paid plan's 10 GB. */
  FOLDQ_STORAGE_LIMIT_BYTES?: string | number;
  /** Set only by `foldq serve`. */
  FOLDQ_CLOCK?: "manual" | "local";
}

export function directoryOf(env: Env): DurableObjectStub<DirectoryObject> {
  return env.DIRECTORY.getByName("directory");
}
