import { consumeHttp, httpSender } from "./clients/http.ts";
import { consumeSession, consumeShared, qos1Sender, qos2Sender } from "./clients/mqtt.ts";
import { consumeSocket, socketSender } from "./clients/socket.ts";
import { consumeSqs, SQS_BATCH, sqsSender } from "./clients/sqs.ts";
import { produce } from "./producer.ts";

/** `bulk` is the size of the large batches, which carry most of a long run. */
export function startConsumers(world, bulk, onSubscribed) {
  return Promise.all([
    consumeHttp(world, "work", 2 * bulk),
    consumeHttp(world, "work", 2 * bulk),
    consumeSocket(world, bulk),
    consumeShared(world),
    consumeSqs(world, "work"),
    consumeSession(world, onSubscribed),
    consumeHttp(world, "dead", bulk),
    consumeSqs(world, "dead"),
  ]);
}

/** Each awaits `pace` before a batch. */
export function startProducers(world, bulk, pace) {
  const small = Math.max(10, Math.ceil(bulk / 10));
  const producers = [
    [httpSender, { name: "http-bare", once: "never-again", largestBatch: 2 * bulk }],
    [httpSender, { name: "http-keyed", once: "dedupKey", largestBatch: Math.ceil(bulk / 2) }],
    [socketSender, { name: "socket-bare", once: "never-again", largestBatch: bulk }],
    [socketSender, { name: "socket-keyed", once: "dedupKey", largestBatch: small }],
    [qos1Sender, { name: "qos-1", once: "dedupKey", largestBatch: small }],
    [qos2Sender, { name: "qos-2", once: "qos2", largestBatch: small, isWatched: true }],
    [sqsSender, { name: "sqs", once: "dedupKey", largestBatch: SQS_BATCH }],
  ];
  return Promise.all(producers.map(([senderOf, habits]) => produce(world, senderOf(world), { ...habits, pace })));
}
