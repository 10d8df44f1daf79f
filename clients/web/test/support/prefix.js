import { once } from 'node:events';
import { createServer, request } from 'node:http';
import { connect } from 'node:net';

/**
 * Serves a game under a path, as a studio's reverse proxy may, and nothing outside that path. It stops when the test
 * ends. Returns the page's URL.
 */
export async function serveUnder(prefix, server, t) {
  const { hostname: host, port } = new URL(server.url);
  const pathOf = ({ url }) => (url.startsWith(prefix) ? url.slice(prefix.length - 1) : undefined);
  const sockets = new Set();

  const proxy = createServer((incoming, response) => {
    const path = pathOf(incoming);
    if (!path) {
      response.writeHead(404).end();
      return;
    }
    const forwarded = request({ host, port, path }, (answer) => {
      answer.pipe(response.writeHead(answer.statusCode, answer.headers));
    });
    forwarded.on('error', () => response.destroy()).end();
  });

  proxy.on('upgrade', (incoming, client) => {
    const path = pathOf(incoming);
    if (!path) {
      client.destroy();
      return;
    }
    const gate = connect({ host, port, noDelay: true });
    const headers = Object.entries(incoming.headers).map(([name, value]) => `${name}: ${value}\r\n`);
    gate.write(`GET ${path} HTTP/1.1\r\n${headers.join('')}\r\n`);
    client.pipe(gate).pipe(client);
    client.on('error', () => gate.destroy());
    gate.on('error', () => client.destroy());
    sockets.add(client).add(gate);
  });

  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  t.after(() => {
    proxy.close();
    proxy.closeAllConnections();
    for (const socket of sockets) socket.destroy();
  });
  return `http://127.0.0.1:${proxy.address().port}${prefix}`;
}
