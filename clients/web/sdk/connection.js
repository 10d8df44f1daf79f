import { nowMicros } from './clock.js';
import { Closed } from './errors.js';
import { decodeServerMessage, encodePing } from './messages.js';

/** @import { AckState } from './messages.js' */
/** @import { ServerMessage } from './protocol.js' */
/** @import { Socket } from './socket.js' */

/**
 * @typedef {object} ConnectionListener
 * @property {(message: ServerMessage) => void} message Throws if the message breaks the protocol.
 * @property {() => AckState} ackState What the next ping acknowledges.
 * @property {(cause: Closed) => void} close
 */

const PING_EVERY_MS = 1000;
/** A gate answers pings however busy the game is, so a silence this long means that the gate is gone. */
const SILENCE_MS_MAX = 8000;
/**
 * The silence must also span more than this many pings. When a frozen tab wakes, its timer may run before the messages
 * that are waiting, and the time alone would then make a healthy gate look dead.
 */
const SILENT_PINGS_MIN = 3;

/** One socket to a gate. It sends the hello, pings, and decodes what arrives. Its listener hears of its end once. */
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
  #lastPingMs = -Infinity;
  #lastMessageMs = performance.now();
  #silentPings = 0;

  /**
   * @param {Socket} socket
   * @param {Uint8Array<ArrayBuffer>} hello
   * @param {number} openTimeoutMs
   * @param {ConnectionListener} listener
   */
  constructor(socket, hello, openTimeoutMs, listener) {
    this.#socket = socket;
    this.#listener = listener;
    this.#openTimer = setTimeout(() => this.#onOpenTimeout(), openTimeoutMs);

    socket.binaryType = 'arraybuffer';
    socket.onopen = () => this.#open(hello);
    socket.onmessage = ({ data }) => this.#receive(data);
    socket.onclose = (event) => this.#fail('the connection to the server was lost', event?.message);
    socket.onerror = socket.onclose;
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
    this.#lastMessageMs = performance.now();
    clearTimeout(this.#openTimer);
    this.#pingTimer = setInterval(() => this.#keepAlive(), PING_EVERY_MS);
    this.#socket.send(hello);
  }

  #onOpenTimeout() {
    this.hung = true;
    this.close(new Closed('unreachable', `nothing answers at ${this.#socket.url}`));
  }

  /**
   * @param {string} reason Used if the socket had opened.
   * @param {string} [socketError] Node says why a socket failed, and a browser does not.
   */
  #fail(reason, socketError) {
    const { url } = this.#socket;
    if (this.#opened) this.close(new Closed('connection_lost', reason));
    else if (socketError) this.close(new Closed('unreachable', `cannot connect to ${url}: ${socketError}`));
    else this.close(new Closed('unreachable', `nothing answers at ${url}`));
  }

  /** @param {unknown} data An `ArrayBuffer`, unless the server has broken the protocol. */
  #receive(data) {
    if (this.closed) return;

    this.#lastMessageMs = performance.now();
    this.#silentPings = 0;
    try {
      if (data instanceof Error) throw data;
      if (!(data instanceof ArrayBuffer)) throw new RangeError('it is text');
      this.#dispatch(decodeServerMessage(new Uint8Array(data)));
    } catch (error) {
      const detail = error instanceof Error ? error.message : String(error);
      this.close(new Closed('bad_message', `the server sent a bad message: ${detail}`, { cause: error }));
    }

    // A hidden tab's timers may run only once a minute, but its messages still arrive, so send overdue pings here.
    if (performance.now() - this.#lastPingMs > PING_EVERY_MS * 1.5) this.#sendPing();
  }

  /** @param {ServerMessage} message */
  #dispatch(message) {
    if (message.pong) this.roundTripMs = Math.max(0, performance.now() - message.pong.nonce / 1000);

    if (message.close) this.close(new Closed(message.close.code, message.close.reason));
    else this.#listener.message(message);

    if (message.welcome) {
      // The previous resume token stays valid until the gate gets a ping with `welcomed`, so that ping goes at once.
      this.#welcomed = true;
      this.#sendPing();
    }
  }

  #keepAlive() {
    this.#silentPings++;
    const silenceMs = performance.now() - this.#lastMessageMs;
    const isDead = this.#silentPings > SILENT_PINGS_MIN && silenceMs >= SILENCE_MS_MAX;

    if (isDead) this.#fail('the server stopped answering');
    else this.#sendPing();
  }

  /** The nonce is the time of sending. The pong echoes it, so the round trip needs no record of the pings in flight. */
  #sendPing() {
    if (!this.#opened) return;

    this.#lastPingMs = performance.now();
    this.send(encodePing(nowMicros(), this.#listener.ackState(), this.#welcomed));
  }
}
