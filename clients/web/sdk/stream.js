import { Framer, framed } from './framing.js';

/** @import { Socket } from './socket.js' */

/**
 * The part of Node's `net.Socket` that is used here.
 * @typedef {object} Stream
 * @property {(event: string, listener: (value: any) => void) => void} on
 * @property {(on: boolean) => void} setNoDelay
 * @property {(bytes: Uint8Array) => void} write
 * @property {() => void} end
 * @property {() => void} destroy
 */

/** Long enough for a `Logout` to leave, and no dead peer keeps the process alive for longer. */
const LINGER_MS = 1000;

/** @param {string} name A variable, so that neither a browser nor a bundler looks for the module. */
const nodeModule = (name) => import(/* webpackIgnore: true */ /* @vite-ignore */ `node:${name}`);

/** Messages over TCP or TLS in Node, with the face of a WebSocket. */
export class StreamSocket {
  binaryType = 'arraybuffer';
  /** @type {Socket['onopen']} */
  onopen = null;
  /** @type {Socket['onmessage']} */
  onmessage = null;
  /** @type {Socket['onerror']} */
  onerror = null;
  /** @type {Socket['onclose']} */
  onclose = null;
  /** @type {Stream | undefined} */
  #stream;
  #framer = new Framer();
  /** @type {'opening' | 'open' | 'closed'} */
  #state = 'opening';

  /** @param {string} url @param {object} [tls] */
  constructor(url, tls) {
    if (!('process' in globalThis)) throw new TypeError(`a browser cannot reach ${url}: use ws:// or wss://`);
    const { protocol, hostname, port } = new URL(url);
    if (!hostname || !port) throw new TypeError(`${url} needs a host and a port`);
    this.url = url;
    const address = { host: hostname.replace(/^\[|\]$/g, ''), port: Number(port) };
    this.#connect(address, protocol === 'tls:' ? (tls ?? {}) : undefined).catch((error) => this.onerror?.(error));
  }

  /** @param {Uint8Array} bytes */
  send(bytes) {
    this.#stream?.write(framed(bytes));
  }

  close() {
    const [stream, wasOpen] = [this.#stream, this.#state === 'open'];
    this.#state = 'closed';
    if (!wasOpen) {
      stream?.destroy();
      return;
    }
    stream?.end();
    /** @type {any} */ (setTimeout(() => stream?.destroy(), LINGER_MS)).unref();
  }

  /** @param {{ host: string, port: number }} address @param {object | undefined} tls */
  async #connect(address, tls) {
    const net = await nodeModule('net');
    const { connect } = tls ? await nodeModule('tls') : net;
    if (this.#state === 'closed') return;
    // Node sends no server name by itself, and a load balancer picks its certificate by that.
    const servername = net.isIP(address.host) ? undefined : address.host;
    /** @type {Stream} */
    const stream = (this.#stream = connect({ servername, ...tls, ...address }));
    stream.setNoDelay(true);
    stream.on(tls ? 'secureConnect' : 'connect', () => {
      this.#state = 'open';
      this.onopen?.({});
    });
    stream.on('data', (chunk) => this.#receive(chunk));
    stream.on('error', (error) => this.onerror?.(error));
    stream.on('close', () => this.onclose?.({}));
  }

  /** @param {Uint8Array} chunk */
  #receive(chunk) {
    if (this.#state !== 'open') return;
    try {
      for (const message of this.#framer.take(chunk)) this.onmessage?.({ data: message.buffer });
    } catch (error) {
      this.onmessage?.({ data: error });
    }
  }
}
