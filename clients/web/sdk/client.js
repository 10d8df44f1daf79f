import { encodeArguments } from './arguments.js';
import { toHex } from './bytes.js';
import { Calls } from './calls.js';
import { Refusal } from './errors.js';
import { Link } from './link.js';
import { Listeners } from './listeners.js';
import { PART_AVATAR, PART_BASE, PART_CELL, encodeCall } from './messages.js';
import { Replicas } from './replicas.js';
import { Tally } from './tally.js';
import { decodeArguments } from './values.js';

/** @import { Waiter } from './calls.js' */
/** @import { Change } from './edits.js' */
/** @import { Replica } from './entity.js' */
/** @import { Closed } from './errors.js' */
/** @import { Frame, ServerMessage, Welcome } from './messages.js' */
/** @import { Notice, Space } from './replicas.js' */

/**
 * @typedef {object} Events
 * @property {(player: Replica) => void} control The client is in control of this entity from now on.
 * @property {(space: Space | undefined) => void} space The player entered a space, or is in none.
 * @property {(entity: Replica) => void} enter
 * @property {(entity: Replica) => void} leave
 * @property {(entity: Replica) => void} watch
 * @property {(entity: Replica) => void} unwatch
 * @property {(entity: Replica, change: Change) => void} change
 * @property {(refusal: Refusal) => void} refusal A one-way call was refused.
 * @property {(position: number) => void} queued The login waits its turn. The first in the queue is 1.
 * @property {(cause: Closed) => void} interrupt The connection broke. `resume` or `close` follows.
 * @property {() => void} resume The session goes on, and each part is about to start afresh.
 * @property {(cause: Closed) => void} close
 */

/** `setTimeout` takes any longer delay for none at all. */
const TIMEOUT_MS_MAX = 2 ** 31 - 1;
const RESUME_FOR_MS = 60_000;
/** A resume sends these all at once, and a gate closes the connection beyond 1,024 calls or 1 MiB. */
const UNCONFIRMED_MAX = 1000;
const UNCONFIRMED_BYTES_MAX = 1_000_000;

/** One player's session in a game, which outlasts a broken connection. After `close`, make another to come back. */
export class Client {
  #replicas = new Replicas();
  #events = new Listeners();
  #handlers = new Listeners();
  #calls = new Map([PART_BASE, PART_CELL, PART_AVATAR].map((part) => [part, new Calls()]));
  #tally = new Tally();
  /** @type {Link | undefined} */
  #link;
  /** @type {string | undefined} */
  #guestToken;
  /** @type {Waiter | undefined} */
  #login;

  /** @returns {Replica | undefined} The entity that logged in. */
  get account() {
    return this.#replicas.account;
  }

  /** @returns {Replica | undefined} The entity in control. Undefined for a moment while the game hands over. */
  get player() {
    return this.#replicas.player;
  }

  /** @returns {ReadonlyMap<string, Replica>} What is in view in the player's space, by id. */
  get entities() {
    return this.#replicas.inView;
  }

  /** @returns {ReadonlyMap<string, Replica>} What the game has this client watch, by id. */
  get watched() {
    return this.#replicas.watched;
  }

  get space() {
    return this.#replicas.space;
  }

  /** A secret. Give it to `connect` to come back as the same player. */
  get guestToken() {
    return this.#guestToken;
  }

  /** False before the login, while it tries to resume, and after the end. */
  get connected() {
    return this.#link?.connected ?? false;
  }

  get roundTripMs() {
    return this.#link?.roundTripMs;
  }

  /**
   * Logs in as a guest. Resolves once `account` is there and calls can be made; rejects with `Closed`.
   * @param {string | URL} url
   * @param {{ name?: string, guestToken?: string, resumeForMs?: number }} [login] `resumeForMs` is how long it tries
   *   to resume when the connection breaks. With 0 it never does.
   * @returns {Promise<void>}
   */
  connect(url, { name = '', guestToken = '', resumeForMs = RESUME_FOR_MS } = {}) {
    const login = { name, guestToken, resumeForMs };
    return new Promise((resolve, reject) => {
      if (this.#link) throw new Error('a Client connects once; make a new one');
      this.#link = new Link(url, login, {
        message: (message) => this.#receive(message),
        receipt: () => ({ acks: this.#tally.acks(this.watched), turn: this.#link?.turn ?? 0 }),
        interrupt: (cause) => this.#events.emit('interrupt', [cause]),
        close: (cause) => this.#end(cause),
      });
      this.#login = { resolve: () => resolve(), reject };
    });
  }

  /**
   * Calls the player, or else the account. Resolves to the reply; rejects with `Refusal` or `Closed`.
   * @param {string} name
   * @param {Record<string, unknown>} [args]
   * @param {{ timeoutMs?: number }} [options] Without a timeout, it waits for as long as the game takes.
   * @returns {Promise<unknown>}
   */
  async call(name, args = {}, { timeoutMs = Infinity } = {}) {
    let timer;
    try {
      return await new Promise((resolve, reject) => {
        this.#transmit(name, args, { resolve, reject });
        // The waiter stays, so that a late refusal is not taken for that of a one-way call.
        const giveUp = () => reject(new Refusal('timeout', `${name} was not answered within ${timeoutMs} ms`));
        if (timeoutMs <= TIMEOUT_MS_MAX) timer = setTimeout(giveUp, timeoutMs);
      });
    } finally {
      clearTimeout(timer);
    }
  }

  /**
   * As `call`, and asks for no reply. The server's refusal comes as a `refusal` event.
   * @param {string} name
   * @param {Record<string, unknown>} [args]
   * @throws {Refusal | Closed} If the call cannot be sent.
   */
  send(name, args = {}) {
    this.#transmit(name, args, undefined);
  }

  /**
   * @template {keyof Events} Name
   * @param {Name} event
   * @param {Events[Name]} listener
   * @returns {() => void} Removes the listener.
   */
  on(event, listener) {
    return this.#events.add(event, listener);
  }

  /**
   * Handles a call from the server. One with no handler is dropped, so that an older client keeps working.
   * @param {string} name
   * @param {(args: Record<string, unknown>) => void} handler
   * @returns {() => void} Removes the handler.
   */
  handle(name, handler) {
    return this.#handlers.add(name, handler);
  }

  /** Logs out, so that the game does not wait for the player to come back. */
  close() {
    this.#link?.logOut();
  }

  /** @param {string} name @param {Record<string, unknown>} values @param {Waiter | undefined} waiter */
  #transmit(name, values, waiter) {
    const link = this.#link;
    if (link?.closed) throw link.closed;
    if (!link || (this.#login && !this.player)) throw new Error('wait for connect() before making a call');
    const call = this.#replicas.exposedCall(name);
    if (!call && !this.player) throw notInControl();
    const calls = call && this.#calls.get(call.part);
    if (!calls) throw new Refusal('unknown_call', `the player has no exposed call ${name}`);
    // All that may throw comes before it takes its number: a gap in the numbers would close the connection.
    const args = encodeArguments(call.args, values);
    const number = calls.nextNumber;
    const message = encodeCall({ part: call.part, number, name, args, wantsReply: !!waiter, turn: link.turn });
    this.#checkRoom(message);
    calls.begin(message, waiter && { ...waiter, shape: call.reply });
    link.send(message);
  }

  /** @param {Uint8Array} message */
  #checkRoom(message) {
    const waiting = this.#unconfirmed();
    const bytes = waiting.reduce((sum, { length }) => sum + length, message.length);
    if (waiting.length >= UNCONFIRMED_MAX || bytes > UNCONFIRMED_BYTES_MAX) {
      throw new Refusal('too_many_calls', 'too many calls wait for the game, so this one was not sent');
    }
  }

  #unconfirmed() {
    return [...this.#calls.values()].flatMap(({ unconfirmed }) => unconfirmed);
  }

  /** @param {ServerMessage} message */
  #receive({ queued, welcome, control, frame }) {
    if (queued) this.#events.emit('queued', [queued.position]);
    if (welcome) this.#welcome(welcome);
    if (control) this.#handOver(toHex(control.entity));
    if (frame) this.#apply(frame);
  }

  /** @param {Welcome} welcome */
  #welcome({ guestToken, entity }) {
    const resumed = this.#guestToken !== undefined;
    this.#guestToken = guestToken;
    if (resumed) {
      // Before any listener runs, for its calls must come after these.
      for (const message of this.#unconfirmed()) this.#link?.send(message);
      const notices = this.#replicas.resume();
      this.#events.emit('resume', []);
      this.#tell(notices);
    } else {
      this.#replicas.welcome(toHex(entity));
    }
  }

  /** @param {string} playerId */
  #handOver(playerId) {
    this.#tally.handOver();
    for (const part of [PART_CELL, PART_AVATAR]) this.#calls.get(part)?.abandon(notInControl());
    this.#tell(this.#replicas.handOver(playerId));
  }

  /** @param {Frame} frame */
  #apply(frame) {
    const notices = this.#replicas.apply(frame, performance.now());
    this.#calls.get(frame.part)?.confirm(frame.lastCall);
    if (this.#login && this.account) {
      this.#login.resolve(undefined);
      this.#login = undefined;
    }
    this.#tell(notices);
    for (const { reply, call } of this.#tally.take(frame)) {
      const refusal = reply && this.#calls.get(frame.part)?.settle(reply);
      if (refusal) this.#events.emit('refusal', [refusal]);
      if (call) this.#handlers.emit(call.name, [decodeArguments(call.args)]);
    }
  }

  /** @param {Notice[]} notices */
  #tell(notices) {
    for (const [event, ...args] of notices) this.#events.emit(event, args);
  }

  /** @param {Closed} cause */
  #end(cause) {
    this.#login?.reject(cause);
    for (const calls of this.#calls.values()) calls.abandon(cause);
    this.#events.emit('close', [cause]);
  }
}

function notInControl() {
  return new Refusal('not_in_control', 'the game has handed the client to another entity');
}
