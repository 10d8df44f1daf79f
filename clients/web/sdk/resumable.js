// Keeps a session going over one connection after another. "Resume" in docs/protocol.md has the server's side.
//
// | State      | Known by                     | On `Welcome`   | When the connection ends                           |
// |------------|------------------------------|----------------|----------------------------------------------------|
// | logging in | No `#resumeToken`            | Connected      | Tries again if the socket hung, or else closed     |
// | connected  | `#resumeToken`, no `#outage` | Protocol error | Resuming if the cause is transient, or else closed |
// | resuming   | `#outage`                    | Connected      | The same, until `resumeForMs` has passed           |
// | closed     | `closed`                     |                |                                                    |
//
// Invariants:
// - At most one connection is open.
// - Each resume has a higher attempt number than the last, so that the server cannot let a stale one replace it.
// - Calls are sent only while connected. The caller keeps the others, and sends them after the next `Welcome`.
// - The listener gets one `interrupt` for each outage, however many attempts that takes, and one `close` at the end.
import { Connection } from './connection.js';
import { Closed } from './errors.js';
import { encodeHello, encodeLogout } from './messages.js';
import { openSocket } from './socket.js';

/** @import { ConnectionListener } from './connection.js' */
/** @import { Control, ServerMessage } from './protocol.js' */
/** @import { Transport } from './socket.js' */

/** @typedef {{ name: string, guestToken?: string, idToken?: string, resumeForMs: number } & Transport} Login */
/** @typedef {ConnectionListener & { interrupt(cause: Closed): void }} Listener */

/** The close codes after which another connection may succeed. */
const TRANSIENT_CODES = new Set(['unreachable', 'connection_lost', 'shutting_down', 'unavailable', 'timeout']);
const BACKOFF_MS_FIRST = 50;
const BACKOFF_MS_MAX = 1000;
/**
 * How long each attempt in turn may take to open its socket. A load balancer goes on sending connections to a gate
 * whose node has vanished, and those hang. A browser opens one WebSocket to a host at a time (RFC 6455, 4.1), so an
 * attempt must be abandoned before the next can start. Short timeouts get past a dead gate, and long ones let a slow
 * link connect. A login goes through the list once, and a resume repeats it.
 */
const OPEN_TIMEOUTS_MS = [1000, 1000, 2000, 1000, 1000, 2000, 4000, 1000, 1000, 8000];

export class ResumableConnection {
  /** @type {Closed | undefined} Why the session ended, once it has. */
  closed;
  #url;
  #login;
  #listener;
  #connection;
  /** @type {Uint8Array | undefined} From the last `Welcome`. It is empty if the session cannot resume. */
  #resumeToken;
  /** @type {Control | undefined} The last one received, which a resume must give back. */
  #control;
  #resumeAttempt = 0;
  /** How many sockets have neither opened nor failed in time, since the last `Welcome`. */
  #hungAttempts = 0;
  /** @type {{ sinceMs: number, backoffMs: number } | undefined} */
  #outage;
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  #retryTimer;

  /** @param {string | URL} url @param {Login} login @param {Listener} listener */
  constructor(url, login, listener) {
    this.#url = String(url);
    this.#login = login;
    this.#listener = listener;
    this.#connection = this.#dial();
  }

  /** Whether the game has welcomed the present connection. */
  get connected() {
    return this.#resumeToken !== undefined && !this.#outage && !this.closed;
  }

  get roundTripMs() {
    return this.connected ? this.#connection.roundTripMs : undefined;
  }

  /** How many handovers the session has had. Calls and pings carry it, so that the gate can drop stale ones. */
  get turn() {
    return this.#control?.turn ?? 0;
  }

  /** @param {Uint8Array<ArrayBuffer>} bytes They are dropped unless it is connected. */
  send(bytes) {
    if (this.connected) this.#connection.send(bytes);
  }

  logOut() {
    if (!this.closed) this.#connection.send(encodeLogout());
    this.#end(new Closed('closed', 'the client closed the connection'));
  }

  #dial() {
    const hello = this.#nextHello();
    const openTimeoutMs = OPEN_TIMEOUTS_MS[this.#hungAttempts % OPEN_TIMEOUTS_MS.length];
    return new Connection(openSocket(this.#url, this.#login), hello, openTimeoutMs, {
      message: (message) => this.#receive(message),
      ackState: () => this.#listener.ackState(),
      close: (cause) => this.#onConnectionClosed(cause),
    });
  }

  #redial() {
    this.#connection = this.#dial();
  }

  #nextHello() {
    const { name, guestToken, idToken, resumeForMs } = this.#login;
    const canResume = resumeForMs > 0;
    if (!this.#resumeToken) return encodeHello({ name, canResume, guestToken, idToken });

    this.#resumeAttempt++;
    const resume = { token: this.#resumeToken, attempt: this.#resumeAttempt, control: this.#control };
    return encodeHello({ name, canResume, resume });
  }

  /** @param {ServerMessage} message */
  #receive(message) {
    const { welcome, control, frame } = message;
    if (welcome) {
      if (this.connected) throw new RangeError('it is a second welcome');
      this.#resumeToken = welcome.resumeToken;
      this.#outage = undefined;
      this.#hungAttempts = 0;
    }
    if ((control || frame) && !this.connected) throw new RangeError('it came before the welcome');
    if (control) this.#control = control;

    this.#listener.message(message);
  }

  /** @param {Closed} cause */
  #onConnectionClosed(cause) {
    if (this.closed) return;

    const { hung } = this.#connection;
    if (hung) this.#hungAttempts++;
    const mayResume = this.#mayResumeAfter(cause);
    const mayRetryLogin = !this.#resumeToken && this.#hungAttempts < OPEN_TIMEOUTS_MS.length;

    if (hung && (mayResume || mayRetryLogin)) {
      // The attempt has used up its whole timeout, so a backoff would add nothing.
      this.#redial();
    } else if (mayResume) {
      const wasConnected = this.connected;
      this.#scheduleResume();
      if (wasConnected) this.#listener.interrupt(cause);
    } else {
      this.#end(cause);
    }
  }

  /** @param {Closed} cause */
  #mayResumeAfter(cause) {
    if (!this.#resumeToken?.length || !TRANSIENT_CODES.has(cause.code)) return false;

    const outageMs = this.#outage ? performance.now() - this.#outage.sinceMs : 0;
    return outageMs < this.#login.resumeForMs;
  }

  #scheduleResume() {
    this.#outage ??= { sinceMs: performance.now(), backoffMs: BACKOFF_MS_FIRST };

    // The jitter keeps the clients of a dead gate from all coming back at once.
    const jitter = 1 - Math.random() / 2;
    this.#retryTimer = setTimeout(() => this.#redial(), this.#outage.backoffMs * jitter);
    this.#outage.backoffMs = Math.min(this.#outage.backoffMs * 2, BACKOFF_MS_MAX);
  }

  /** @param {Closed} cause */
  #end(cause) {
    if (this.closed) return;

    this.closed = cause;
    clearTimeout(this.#retryTimer);
    this.#connection.close(cause);
    this.#listener.close(cause);
  }
}
