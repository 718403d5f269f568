import { once } from "node:events";
import { connect, createServer } from "node:net";
import { createServer as createTlsServer } from "node:tls";

/**
 * A loopback link to `port`, with TLS if given `{key, cert}`. Set `link.cut` to decide the fate of each chunk: given
 * `(direction, chunk)`, it returns how many bytes get through before the link drops, or undefined to pass them all.
 */
export async function startFlakyLink(port, tls?) {
  const sockets = new Set();
  const link = { port: 0, down: false, drops: 0, cut: undefined, stop };

  function carry(board) {
    if (link.down) return board.destroy();
    const server = connect(port, "127.0.0.1");
    let dropped = false;
    for (const [from, to, direction] of [
      [board, server, "up"],
      [server, board, "down"],
    ]) {
      sockets.add(from);
      from.setNoDelay(true);
      from.on("error", () => to.destroy());
      from.on("close", () => sockets.delete(from) && to.end());
      from.on("data", (chunk) => {
        if (dropped) return;
        const passed = link.cut?.(direction, chunk);
        if (passed === undefined) return to.write(chunk);
        dropped = true;
        link.drops++;
        to.end(chunk.subarray(0, passed));
        from.end();
      });
    }
  }

  async function stop() {
    for (const socket of sockets) socket.destroy();
    await once(listener.close(), "close");
  }

  const listener = tls ? createTlsServer(tls, carry) : createServer(carry);
  await once(listener.listen(0, "127.0.0.1"), "listening");
  link.port = listener.address().port;
  return link;
}
