import { nowMicros } from './clock.js';
import { Closed } from './errors.js';
import { decodeServerMessage, encodePing } from './messages.js';

/** @import { AckState } from './messages.js' */
/** @import { ServerMessage } from './protocol.js' */
/** @import { Socket } from './socket.js' */

const PING_EVERY_MS = 1000;
/** A gate answers each ping by itself, so one that says nothing for this long is gone. */
const SILENCE_MS_MAX = 8000;
/** Time alone would blame the gate for a tab that was frozen, whose timer may run before its waiting messages. */
const SILENT_PINGS_MIN = 3;

/** One socket to a gate: decodes messages, keeps it alive, and ends once, with a cause. */
export class Connection {
  /** @type {number | undefined} */
  roundTripMs;
  /** @type {Closed | undefined} */
  closed;
  /** Whether it ended because the socket neither opened nor failed in time. */
  hung = false;
  #socket;
  #listener;
  #openTimer;
  /** @type {ReturnType<typeof setInterval> | undefined} */
  #pingTimer;
  #opened = false;
  #welcomed = false;
  #pingedMs = -Infinity;
  #heardMs = performance.now();
  #silentPings = 0;

  /**
   * @param {Socket} socket
   * @param {Uint8Array<ArrayBuffer>} hello
   * @param {number} openTimeoutMs
   * @param {{ message(message: ServerMessage): void, receipt(): AckState, close(cause: Closed): void }} listener
   *   `message` throws if the message breaks the protocol.
   */
  constructor(socket, hello, openTimeoutMs, listener) {
    this.#socket = socket;
    this.#listener = listener;
    this.#openTimer = setTimeout(() => this.#abandon(), openTimeoutMs);
    socket.binaryType = 'arraybuffer';
    socket.onopen = () => this.#open(hello);
    socket.onmessage = ({ data }) => this.#receive(data);
    socket.onerror = socket.onclose = (event) => this.#lose('the connection to the server was lost', event?.message);
  }

  /** @param {Uint8Array<ArrayBuffer>} bytes */
  send(bytes) {
    if (this.#opened && !this.closed) this.#socket.send(bytes);
  }

  /** @param {Closed} cause */
  close(cause) {
    if (this.closed) return;
    this.closed = cause;
    clearTimeout(this.#openTimer);
    clearInterval(this.#pingTimer);
    this.#socket.close();
    this.#listener.close(cause);
  }

  /** @param {Uint8Array<ArrayBuffer>} hello */
  #open(hello) {
    if (this.closed) return;
    this.#opened = true;
    this.#heardMs = performance.now();
    clearTimeout(this.#openTimer);
    this.#pingTimer = setInterval(() => this.#keepAlive(), PING_EVERY_MS);
    this.#socket.send(hello);
  }

  #abandon() {
    this.hung = true;
    this.close(new Closed('unreachable', `nothing answers at ${this.#socket.url}`));
  }

  /** @param {string} reason @param {string} [fault] Node says why a socket failed, and a browser does not. */
  #lose(reason, fault) {
    const { url } = this.#socket;
    const unreachable = fault ? `cannot connect to ${url}: ${fault}` : `nothing answers at ${url}`;
    this.close(this.#opened ? new Closed('connection_lost', reason) : new Closed('unreachable', unreachable));
  }

  /** @param {unknown} data An error, if a stream cannot be cut into messages. */
  #receive(data) {
    if (this.closed) return;
    this.#heardMs = performance.now();
    this.#silentPings = 0;
    try {
      if (data instanceof Error) throw data;
      if (!(data instanceof ArrayBuffer)) throw new RangeError('it is text');
      const message = decodeServerMessage(new Uint8Array(data));
      if (message.pong) this.roundTripMs = Math.max(0, performance.now() - message.pong.nonce / 1000);
      if (message.close) this.close(new Closed(message.close.code, message.close.reason));
      else this.#listener.message(message);
      if (message.welcome) {
        // At once, because the last resume token is good until the gate has this ping.
        this.#welcomed = true;
        this.#sendPing();
      }
    } catch (error) {
      const detail = error instanceof Error ? error.message : String(error);
      this.close(new Closed('bad_message', `the server sent a bad message: ${detail}`, { cause: error }));
    }
    // A hidden tab's timers may run only once a minute, but its messages still arrive.
    if (performance.now() - this.#pingedMs > PING_EVERY_MS * 1.5) this.#sendPing();
  }

  #keepAlive() {
    const silent = ++this.#silentPings > SILENT_PINGS_MIN && performance.now() - this.#heardMs >= SILENCE_MS_MAX;
    if (silent) this.#lose('the server stopped answering');
    else this.#sendPing();
  }

  /** The nonce is the time in microseconds, so that even a pong later than the next ping gives a round trip. */
  #sendPing() {
    if (!this.#opened) return;
    this.#pingedMs = performance.now();
    this.send(encodePing(nowMicros(), this.#listener.receipt(), this.#welcomed));
  }
}
