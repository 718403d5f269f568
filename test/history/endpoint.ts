import { EventEmitter, once } from "node:events";
import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";
import { Webhook } from "standardwebhooks";
import { onTestFinished } from "vitest";

export const SECRET = `whsec_${Buffer.from("a secret of 24 bytes, ok").toString("base64")}`;

/**
 * A receiver on loopback, for the length of one test. `respond` gives `[status, headers, body]` for each POST, or
 * nothing to leave it waiting for its own `answer`.
 */
export async function givenEndpoint(respond = (_post) => [204]) {
  const posts = [];
  const arrivals = new EventEmitter();
  const server = createServer(async (request, response) => {
    const answer = (status, headers = {}, body = "") => response.writeHead(status, headers).end(body);
    const post = { path: request.url, headers: request.headers, body: await buffer(request), answer };
    posts.push(post);
    const reply = endpoint.respond(post);
    if (reply) answer(...reply);
    arrivals.emit("post");
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    server.closeAllConnections();
    server.close();
  });

  const endpoint = {
    respond,
    posts,
    url: `http://127.0.0.1:${server.address().port}/hook`,
    /** Waits for the nth POST, counted from 1. */
    async post(nth) {
      while (posts.length < nth) await once(arrivals, "post");
      return posts[nth - 1];
    },
  };
  return endpoint;
}

/** The JSON of a POST. It throws unless the reference library accepts the signature. */
export const verified = ({ body, headers }) => new Webhook(SECRET).verify(body, headers);
