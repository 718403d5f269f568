import { once } from "node:events";
import { connect, createServer } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";

/** The chance of each mishap, for each chunk in either direction. */
const CHANCE = { cut: 0.012, split: 0.1, delay: 0.03, stall: 0.0003 };
const LONGEST_DELAY_MS = 40;

/** A bad network on loopback. It never reorders or alters bytes, since TCP does not. */
export class FaultyProxy {
  /** The server's port, or undefined while it is down. */
  target = undefined;
  counts = { connections: 0, cuts: 0, splits: 0, delays: 0, stalls: 0 };
  private sockets = new Set();
  private listener = createServer({ allowHalfOpen: true }, (client) => this.join(client));

  constructor(
    private dice,
    private stallMs,
  ) {}

  async listen() {
    await once(this.listener.listen(0, "127.0.0.1"), "listening");
    return `127.0.0.1:${this.listener.address().port}`;
  }

  async stop() {
    const closed = once(this.listener.close(), "close");
    for (const socket of this.sockets) socket.destroy();
    await closed;
  }

  private join(client) {
    if (this.target === undefined) return void client.destroy();
    this.counts.connections += 1;
    const server = connect({ port: this.target, host: "127.0.0.1", allowHalfOpen: true });
    for (const socket of [client, server]) {
      this.sockets.add(socket);
      // `carry` learns of a failure from its own read or write.
      socket.setNoDelay(true).on("error", () => {});
      socket.on("close", () => this.sockets.delete(socket));
    }
    const hangUp = () => {
      for (const socket of [client, server]) {
        if (!socket.destroyed && this.dice.chance(0.5)) socket.resetAndDestroy();
        else socket.destroy();
      }
    };
    void Promise.race([this.carry(client, server), this.carry(server, client)]).then(hangUp, hangUp);
  }

  /** Settles when the connection should end. */
  private async carry(from, to) {
    const { dice, counts } = this;
    const write = (bytes) => new Promise((done, fail) => to.write(bytes, (error) => (error ? fail(error) : done())));
    const happens = (mishap) => dice.chance(CHANCE[mishap]) && ++counts[`${mishap}s`];
    for await (let chunk of from.iterator({ destroyOnReturn: false })) {
      if (happens("stall")) await sleep(this.stallMs, undefined, { ref: false });
      if (happens("delay")) await sleep(dice.between(1, LONGEST_DELAY_MS));
      // A whole chunk gets through as often as a part: that is the request carried out, and its reply lost.
      if (happens("cut")) return await write(dice.chance(0.5) ? chunk : chunk.subarray(0, this.pointIn(chunk)));
      while (chunk.length > 1 && happens("split")) {
        const point = 1 + this.pointIn(chunk.subarray(1));
        await write(chunk.subarray(0, point));
        // Without a pause, the reader would get both parts at once.
        await sleep(1);
        chunk = chunk.subarray(point);
      }
      await write(chunk);
    }
  }

  /** Often near the start, where the headers and lengths are. */
  private pointIn(chunk) {
    return this.dice.between(0, Math.min(chunk.length - 1, this.dice.pick([8, Infinity])));
  }
}
