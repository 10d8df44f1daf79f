import { Deframer, withLengthPrefix } from './framing.js';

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

/** How long a closed socket may go on sending. That lets a `Logout` leave, but no dead peer keep the process alive. */
const LINGER_MS = 1000;

/**
 * Imports one of Node's modules. The specifier is computed, so that neither a browser nor a bundler tries to load it.
 * @param {string} name
 */
const nodeModule = (name) => import(/* webpackIgnore: true */ /* @vite-ignore */ `node:${name}`);

/** Carries messages over TCP or TLS in Node, behind the interface of a WebSocket. */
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
  #deframer = new Deframer();
  /** @type {'opening' | 'open' | 'closed'} */
  #state = 'opening';

  /** @param {string} url @param {object} [tls] */
  constructor(url, tls) {
    if (!('process' in globalThis)) throw new TypeError(`a browser cannot reach ${url}: use ws:// or wss://`);
    const { protocol, hostname, port } = new URL(url);
    if (!hostname || !port) throw new TypeError(`${url} needs a host and a port`);

    this.url = url;
    // A URL has brackets around an IPv6 address, and `net.connect` takes none.
    const address = { host: hostname.replace(/^\[|\]$/g, ''), port: Number(port) };
    const tlsOptions = protocol === 'tls:' ? (tls ?? {}) : undefined;
    this.#connect(address, tlsOptions).catch((error) => this.onerror?.(error));
  }

  /** @param {Uint8Array} bytes */
  send(bytes) {
    this.#stream?.write(withLengthPrefix(bytes));
  }

  close() {
    const stream = this.#stream;
    const wasOpen = this.#state === 'open';
    this.#state = 'closed';
    if (!wasOpen) {
      stream?.destroy();
      return;
    }

    stream?.end();
    /** @type {any} Node's timers have `unref`, which the DOM's types lack. */
    const lingerTimer = setTimeout(() => stream?.destroy(), LINGER_MS);
    lingerTimer.unref();
  }

  /** @param {{ host: string, port: number }} address @param {object | undefined} tls */
  async #connect(address, tls) {
    const net = await nodeModule('net');
    const { connect } = tls ? await nodeModule('tls') : net;
    if (this.#state === 'closed') return;

    // A load balancer picks its certificate by the server name (SNI), and Node sends none unless it is given one.
    const servername = net.isIP(address.host) ? undefined : address.host;
    /** @type {Stream} */
    const stream = connect({ servername, ...tls, ...address });
    this.#stream = stream;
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
      for (const message of this.#deframer.take(chunk)) this.onmessage?.({ data: message.buffer });
    } catch (error) {
      // Passed on as a message, not to `onerror`, so that the session ends as `bad_message` instead of resuming.
      this.onmessage?.({ data: error });
    }
  }
}
