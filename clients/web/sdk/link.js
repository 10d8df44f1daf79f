import { Connection } from './connection.js';
import { Closed } from './errors.js';
import { encodeHello, encodeLogout } from './messages.js';
import { openSocket } from './socket.js';

/** @import { AckState } from './messages.js' */
/** @import { Control, ServerMessage } from './protocol.js' */
/** @import { Transport } from './socket.js' */

/** @typedef {{ name: string, guestToken?: string, idToken?: string, resumeForMs: number } & Transport} Login */
/**
 * @typedef {object} Listener
 * @property {(message: ServerMessage) => void} message Throws if the message breaks the protocol.
 * @property {() => AckState} receipt What the next ping acknowledges.
 * @property {(cause: Closed) => void} interrupt Once for each absence, however many attempts it takes.
 * @property {(cause: Closed) => void} close
 */

/** The causes after which another connection may do better. */
const PASSING = new Set(['unreachable', 'connection_lost', 'shutting_down', 'unavailable', 'timeout']);
const DELAY_MS_FIRST = 50;
const DELAY_MS_MAX = 1000;
/**
 * How long each attempt in turn may take to open its socket. A load balancer goes on sending connections to a gate
 * whose node has vanished, and those hang. A browser opens one WebSocket to a host at a time (RFC 6455, 4.1), so an
 * attempt must be abandoned before the next can start. Short timeouts get past a dead gate, and long ones let a slow
 * link connect. A login goes through the list once, and a resume repeats it.
 */
const OPEN_TIMEOUTS_MS = [1000, 1000, 2000, 1000, 1000, 2000, 4000, 1000, 1000, 8000];

/** One session's way to the game, over one connection after another. It ends once, with a cause. */
export class Link {
  /** @type {Closed | undefined} */
  closed;
  #url;
  #login;
  #listener;
  #connection;
  /** @type {Uint8Array | undefined} */
  #token;
  /** @type {Control | undefined} */
  #control;
  #attempt = 0;
  /** How many attempts have hung since the last welcome. */
  #hangs = 0;
  /** @type {{ sinceMs: number, delayMs: number } | undefined} */
  #away;
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  #timer;

  /** @param {string | URL} url @param {Login} login @param {Listener} listener */
  constructor(url, login, listener) {
    this.#url = String(url);
    this.#login = login;
    this.#listener = listener;
    this.#connection = this.#dial();
  }

  /** Whether the game has welcomed the present connection. */
  get connected() {
    return this.#token !== undefined && !this.#away && !this.closed;
  }

  get roundTripMs() {
    return this.connected ? this.#connection.roundTripMs : undefined;
  }

  get turn() {
    return this.#control?.turn ?? 0;
  }

  /** @param {Uint8Array<ArrayBuffer>} bytes Dropped while away: the caller keeps them for the next welcome. */
  send(bytes) {
    if (this.connected) this.#connection.send(bytes);
  }

  logOut() {
    if (!this.closed) this.#connection.send(encodeLogout());
    this.#end(new Closed('closed', 'the client closed the connection'));
  }

  #dial() {
    const { name, guestToken, idToken, resumeForMs } = this.#login;
    const resume = this.#token && { token: this.#token, attempt: ++this.#attempt, control: this.#control };
    const hello = encodeHello({ name, canResume: resumeForMs > 0, ...(resume ? { resume } : { guestToken, idToken }) });
    const openTimeoutMs = OPEN_TIMEOUTS_MS[this.#hangs % OPEN_TIMEOUTS_MS.length];
    return new Connection(openSocket(this.#url, this.#login), hello, openTimeoutMs, {
      message: (message) => this.#receive(message),
      receipt: () => this.#listener.receipt(),
      close: (cause) => this.#lose(cause),
    });
  }

  /** @param {ServerMessage} message */
  #receive(message) {
    const { welcome, control, frame } = message;
    if (welcome) {
      if (this.connected) throw new RangeError('it is a second welcome');
      this.#token = welcome.resumeToken;
      this.#away = undefined;
      this.#hangs = 0;
    }
    if ((control || frame) && !this.connected) throw new RangeError('it came before the welcome');
    if (control) this.#control = control;
    this.#listener.message(message);
  }

  /** @param {Closed} cause */
  #lose(cause) {
    if (this.closed) return;
    const nowMs = performance.now();
    const wasConnected = this.connected;
    const { sinceMs, delayMs } = this.#away ?? { sinceMs: nowMs, delayMs: DELAY_MS_FIRST };
    const mayResume = this.#token?.length && PASSING.has(cause.code) && nowMs - sinceMs < this.#login.resumeForMs;
    const { hung } = this.#connection;
    if (hung) this.#hangs++;
    const mayRetryLogin = !this.#token && this.#hangs < OPEN_TIMEOUTS_MS.length;

    if (hung && (mayResume || mayRetryLogin)) {
      this.#connection = this.#dial();
    } else if (mayResume) {
      this.#away = { sinceMs, delayMs: Math.min(delayMs * 2, DELAY_MS_MAX) };
      // By chance, so that the clients of a dead gate do not all come back at once.
      this.#timer = setTimeout(() => (this.#connection = this.#dial()), delayMs * (1 - Math.random() / 2));
      if (wasConnected) this.#listener.interrupt(cause);
    } else {
      this.#end(cause);
    }
  }

  /** @param {Closed} cause */
  #end(cause) {
    if (this.closed) return;
    this.closed = cause;
    clearTimeout(this.#timer);
    this.#connection.close(cause);
    this.#listener.close(cause);
  }
}
