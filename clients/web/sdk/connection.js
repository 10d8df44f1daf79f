import { Closed } from './errors.js';
import { decodeServerMessage, encodeLogout, encodePing } from './messages.js';

/** @import { ServerMessage } from './messages.js' */

const PING_EVERY_MS = 5000;
/** Counted in pings and not in time, so that a tab that was frozen does not blame the server. */
const SILENT_PINGS_MAX = 7;

/** One WebSocket to a gate: decodes messages, keeps it alive, and ends once, with a cause. */
export class Connection {
  /** @type {number | undefined} */
  roundTripMs;
  /** @type {Closed | undefined} */
  closed;
  #socket;
  #listener;
  #timer;
  #opened = false;
  #ping = { nonce: 0, sentMs: -Infinity };
  #silentPings = 0;

  /**
   * @param {WebSocket} socket
   * @param {Uint8Array<ArrayBuffer>} hello
   * @param {{ message(message: ServerMessage): void, close(cause: Closed): void }} listener `message` throws if the
   *   message breaks the protocol.
   */
  constructor(socket, hello, listener) {
    this.#socket = socket;
    this.#listener = listener;
    this.#timer = setInterval(() => this.#keepAlive(), PING_EVERY_MS);
    socket.binaryType = 'arraybuffer';
    socket.onopen = () => {
      this.#opened = true;
      socket.send(hello);
    };
    socket.onmessage = ({ data }) => this.#receive(data);
    socket.onerror = socket.onclose = () =>
      this.close(
        this.#opened
          ? new Closed('connection_lost', 'the connection to the server was lost')
          : new Closed('unreachable', `nothing answers at ${socket.url}`),
      );
  }

  /** @param {Uint8Array<ArrayBuffer>} bytes */
  send(bytes) {
    this.#socket.send(bytes);
  }

  logOut() {
    if (this.#opened && !this.closed) this.send(encodeLogout());
    this.close(new Closed('closed', 'the client closed the connection'));
  }

  /** @param {Closed} cause */
  close(cause) {
    if (this.closed) return;
    this.closed = cause;
    clearInterval(this.#timer);
    this.#socket.close();
    this.#listener.close(cause);
  }

  /** @param {unknown} data */
  #receive(data) {
    if (this.closed) return;
    this.#silentPings = 0;
    try {
      if (!(data instanceof ArrayBuffer)) throw new RangeError('it is text');
      const message = decodeServerMessage(new Uint8Array(data));
      if (message.close) this.close(new Closed(message.close.code, message.close.reason));
      else if (!message.pong) this.#listener.message(message);
      else if (message.pong.nonce === this.#ping.nonce) this.roundTripMs = performance.now() - this.#ping.sentMs;
    } catch (error) {
      const detail = error instanceof Error ? error.message : String(error);
      this.close(new Closed('bad_message', `the server sent a bad message: ${detail}`));
    }
    // A hidden tab's timers may run only once a minute, but its messages still arrive.
    if (!this.closed && performance.now() - this.#ping.sentMs > PING_EVERY_MS * 1.5) this.#sendPing();
  }

  #keepAlive() {
    if (++this.#silentPings > SILENT_PINGS_MAX)
      this.close(new Closed('connection_lost', 'the server stopped answering'));
    else if (this.#opened) this.#sendPing();
  }

  #sendPing() {
    this.#ping = { nonce: this.#ping.nonce + 1, sentMs: performance.now() };
    this.send(encodePing(this.#ping.nonce));
  }
}
