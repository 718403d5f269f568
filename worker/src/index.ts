export { DirectoryObject } from "../durable/directory.ts";
export { QueueObject } from "../durable/queue.ts";
export { app as default } from "./app.ts";
