import { once } from 'node:events';
import { connect, createServer } from 'node:net';

/** A TCP proxy on loopback, which fails as a network does. */
export class FaultyProxy {
  url;
  /** How many WebSockets have been asked for, and how many bytes `swallow` has cost. */
  upgrades = 0;
  swallowed = 0;
  #refusing = false;
  #pairs = new Set();
  #listener;

  /** It stops when the test ends. */
  static async before(server, t) {
    const proxy = new FaultyProxy();
    const { hostname, port } = new URL(server.url);
    proxy.#listener = createServer({ noDelay: true }, (client) => proxy.#serve(client, hostname, port));
    await once(proxy.#listener.listen(0, '127.0.0.1'), 'listening');
    proxy.url = `http://127.0.0.1:${proxy.#listener.address().port}/`;
    t.after(() => {
      proxy.#listener.close();
      proxy.cut();
    });
    return proxy;
  }

  /** The open connections lose all that goes `'up'` to the server or `'down'` from it, and neither end is told. */
  swallow(...ways) {
    for (const { lost } of this.#pairs) for (const way of ways) lost.add(way);
  }

  cut() {
    for (const { end } of this.#pairs) end();
  }

  /** Cuts, and refuses new connections until `mend`. */
  sever() {
    this.#refusing = true;
    this.cut();
  }

  mend() {
    this.#refusing = false;
  }

  #serve(client, host, port) {
    if (this.#refusing) {
      client.destroy();
      return;
    }
    const server = connect({ host, port, noDelay: true });
    const end = () => {
      this.#pairs.delete(pair);
      for (const socket of [client, server]) socket.destroy();
    };
    const pair = { lost: new Set(), end };
    this.#pairs.add(pair);
    client.on('data', (bytes) => (this.upgrades += Number(bytes.includes('GET /ws '))));
    for (const [way, from, to] of [
      ['up', client, server],
      ['down', server, client],
    ]) {
      from.on('data', (bytes) => {
        if (pair.lost.has(way)) this.swallowed += bytes.length;
        else to.write(bytes);
      });
      from.on('end', () => pair.lost.has(way) || to.end());
      from.on('error', end);
    }
  }
}
