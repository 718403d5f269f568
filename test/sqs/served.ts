import { SQS } from "@aws-sdk/client-sqs";
import { afterAll } from "vitest";
import { useServer } from "../http/served.ts";

process.env.AWS_EC2_METADATA_DISABLED = "true";
process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED = "true";

/** What the SDK throws, by the code that both protocols share. */
export const sqsError = (Code) => ({ Code });

/** One real server for a test file, and AWS's own client for it. */
export function useSqs(options = {}) {
  const server = useServer(options);
  const clients = [];
  let queuesMade = 0;
  afterAll(() => {
    for (const each of clients) each.destroy();
  });

  function client({ id = "admin", secret = server.token() } = {}) {
    const credentials = { accessKeyId: id, secretAccessKey: secret };
    clients.push(new SQS({ endpoint: server.origin(), region: "eu-west-2", credentials, maxAttempts: 1 }));
    return clients.at(-1);
  }

  /** A request that AWS's signer has signed, as `fetch` takes it. */
  async function signed({ method = "POST", path = "/", query = {}, headers = {}, body = undefined }, options = {}) {
    const { host, hostname, port } = new URL(server.origin());
    const request = { method, protocol: "http:", hostname, port, path, query, headers: { host, ...headers }, body };
    const signer = await client(options.key).config.signer();
    const made = await (options.expiresIn ? signer.presign(request, options) : signer.sign(request, options));
    const url = new URL(path, server.origin());
    url.search = new URLSearchParams(made.query).toString();
    return { url, method, headers: made.headers, body };
  }

  async function send({ url, ...init }) {
    const response = await fetch(url, init);
    return { status: response.status, headers: response.headers, text: await response.text() };
  }

  return {
    ...server,
    client,
    signed,
    send,
    /** A call in the Query protocol. */
    query: async (fields, path = "/") => send(await signed({ path, body: new URLSearchParams(fields).toString() })),
    async sqsQueue(Attributes = {}) {
      const sqs = client();
      const name = `sqs${++queuesMade}${Attributes.FifoQueue ? ".fifo" : ""}`;
      const { QueueUrl } = await sqs.createQueue({ QueueName: name, Attributes });
      const call = (operation, input = {}) => sqs[operation]({ QueueUrl, ...input });
      const native = async (method, path = "", body = undefined) =>
        (await server.call(method, `/v1/queues/${name}${path}`, body)).json;
      return {
        name,
        QueueUrl,
        arn: `arn:aws:sqs:eu-west-2:000000000000:${name}`,
        call,
        native,
        seq: async () => (await native("GET")).seq,
        send: (MessageBody, more = {}) => call("sendMessage", { MessageBody, ...more }),
        receive: async (more = {}) =>
          (await call("receiveMessage", { MaxNumberOfMessages: 10, ...more })).Messages ?? [],
        attributes: async () => (await call("getQueueAttributes", { AttributeNames: ["All"] })).Attributes,
      };
    },
  };
}

export const bodiesOf = (messages) => messages.map(({ Body }) => Body);

export const EVERYTHING = { MessageSystemAttributeNames: ["All"], MessageAttributeNames: ["All"] };
