import { once } from 'node:events';
import { createServer, request } from 'node:http';

/** Serves the admin port under a path, as a studio's reverse proxy may, and nothing outside that path. */
export class PrefixProxy {
  url;
  /** The paths outside the prefix that were asked for. */
  strays = [];
  #server;

  async start(prefix, admin) {
    const { hostname: host, port } = new URL(admin);
    this.#server = createServer((incoming, response) => {
      const { url, method, headers } = incoming;
      if (!url.startsWith(prefix)) {
        this.strays.push(url);
        response.writeHead(404).end();
        return;
      }

      const forwarded = request({ host, port, method, headers, path: url.slice(prefix.length - 1) }, (answer) => {
        // A trace's headers come long before its first line.
        response.writeHead(answer.statusCode, answer.headers).flushHeaders();
        answer.pipe(response);
      });
      forwarded.on('error', () => response.destroy());
      response.on('close', () => forwarded.destroy());
      incoming.pipe(forwarded);
    });
    await once(this.#server.listen(0, '127.0.0.1'), 'listening');
    this.url = `http://127.0.0.1:${this.#server.address().port}${prefix}`;
  }

  stop() {
    this.#server?.close();
    this.#server?.closeAllConnections();
  }
}
