import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';

/** A stand-in on loopback for the studio's shop, which Realm asks to verify each receipt. */
export class MockShop {
  url;
  /** The answer to each receipt that the shop knows. */
  orders = new Map();
  /** The body of each request so far. */
  requests = [];
  isDown = false;

  /** It does not keep the process alive. */
  static async start() {
    const shop = new MockShop();
    const listener = createServer((request, response) => shop.#verify(request, response));
    await once(listener.listen(0, '127.0.0.1').unref(), 'listening');
    shop.url = `http://127.0.0.1:${listener.address().port}`;
    return shop;
  }

  async #verify(request, response) {
    const body = await json(request);
    this.requests.push(body);

    const order = request.url === '/verify' && this.orders.get(body.receipt);
    if (this.isDown) response.writeHead(503).end();
    else if (!order) response.writeHead(404).end();
    else response.writeHead(200, { 'content-type': 'application/json' }).end(JSON.stringify(order));
  }
}
