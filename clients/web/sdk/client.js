import { encodeArguments } from './arguments.js';
import { toId } from './bytes.js';
import { Calls } from './calls.js';
import { Clock, nowMicros } from './clock.js';
import { Refusal } from './errors.js';
import { Link } from './link.js';
import { Listeners } from './listeners.js';
import { PARTS, PART_AVATAR, PART_BASE, PART_CELL, encodeCall } from './messages.js';
import { Replicas } from './replicas.js';
import { Tally } from './tally.js';
import { decodeArguments } from './values.js';

/** @import { Waiter } from './calls.js' */
/** @import { Change } from './edits.js' */
/** @import { Replica } from './entity.js' */
/** @import { Closed } from './errors.js' */
/** @import { Arguments, Game } from './game.js' */
/** @import { Frame, ServerMessage, Welcome } from './messages.js' */
/** @import { Report, Space } from './replicas.js' */
/** @import { Transport } from './socket.js' */

/**
 * @typedef {object} LoginOptions
 * @property {string} [name] The name that the player asks for.
 * @property {string} [guestToken] From an earlier login as a guest. With neither token, the player is a new guest.
 * @property {string} [idToken] A JWT. With `guestToken` too, it links that identity to the guest's account.
 * @property {number} [resumeForMs] How long it tries to resume when the connection breaks. With 0 it never does.
 */
/** @typedef {LoginOptions & Transport} ConnectOptions */

/**
 * @template {Game} G
 * @typedef {object} Events
 * @property {(player: Replica<G>) => void} ready This entity is in control from now on, and takes calls.
 * @property {(space: Space | undefined) => void} space The player entered a space, or is in none.
 * @property {(entity: Replica<G>) => void} enter
 * @property {(entity: Replica<G>) => void} leave
 * @property {(entity: Replica<G>) => void} watch
 * @property {(entity: Replica<G>) => void} unwatch
 * @property {(entity: Replica<G>, change: Change) => void} change
 * @property {(refusal: Refusal) => void} refusal A one-way call was refused.
 * @property {(text: string) => void} notice An operator's words to all players.
 * @property {(position: number) => void} queued The login waits its turn. The first in the queue is 1.
 * @property {(cause: Closed) => void} interrupt The connection broke. `resume` or `close` follows.
 * @property {() => void} resume The session goes on, and each part is about to start afresh.
 * @property {(cause: Closed) => void} close
 */

/** `setTimeout` takes any longer delay for none at all. */
const TIMEOUT_MS_MAX = 2 ** 31 - 1;
const RESUME_FOR_MS = 60_000;
/** A gate closes the connection for a longer one. */
const MESSAGE_BYTES_MAX = 64 * 1024;
/** A resume sends these all at once, and a gate closes the connection beyond 1,024 calls or 1 MiB. */
const UNCONFIRMED_MAX = 1000;
const UNCONFIRMED_BYTES_MAX = 1_000_000;

/**
 * One player's session in a game, which outlasts a broken connection. After `close`, make another to come back.
 * @template {Game} [G=Game] The game's types, from `cellmesh codegen`.
 */
export class Client {
  #replicas = new Replicas();
  #events = new Listeners();
  #handlers = new Listeners();
  #calls = new Map([PART_BASE, PART_CELL, PART_AVATAR].map((part) => [part, new Calls()]));
  #tally = new Tally();
  #clock = new Clock();
  #welcomed = false;
  /** @type {Link | undefined} */
  #link;
  /** @type {string | undefined} */
  #guestToken;
  /** @type {Waiter | undefined} */
  #login;

  /** @returns {Replica<G> | undefined} The entity that logged in. */
  get account() {
    return typed(this.#replicas.account);
  }

  /** @returns {Replica<G> | undefined} The entity in control. Undefined for a moment while the game hands over. */
  get player() {
    return typed(this.#replicas.player);
  }

  /** @returns {ReadonlyMap<string, Replica<G>>} What is in view in the player's space, by id. */
  get entities() {
    return typed(this.#replicas.inView);
  }

  /** @returns {ReadonlyMap<string, Replica<G>>} What the game has this client watch, by id. */
  get watched() {
    return typed(this.#replicas.watched);
  }

  get space() {
    return this.#replicas.space;
  }

  /** A secret. Give it to `connect` to come back as the same guest. Undefined for a player with an identity. */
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

  /** The server's clock, in milliseconds since the Unix epoch. Undefined before the login. */
  get serverTimeMs() {
    const { offsetMicros } = this.#clock;
    return offsetMicros === undefined ? undefined : (nowMicros() + offsetMicros) / 1000;
  }

  /**
   * Logs in. Resolves once `account` is there and calls can be made; rejects with `Closed`.
   * @param {string | URL} url `ws://` or `wss://`; in Node also `tcp://` or `tls://`.
   * @param {ConnectOptions} [options]
   * @returns {Promise<void>}
   */
  connect(url, options = {}) {
    const login = { ...options, name: options.name ?? '', resumeForMs: options.resumeForMs ?? RESUME_FOR_MS };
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
   * Without a timeout, it waits for as long as the game takes.
   * @template {keyof G['calls'] & string} Name
   * @param {Name} name
   * @param {Arguments<G['calls'][Name]['args'], [options?: { timeoutMs?: number }]>} rest
   * @returns {Promise<G['calls'][Name]['reply']>}
   */
  async call(name, ...rest) {
    const [args = {}, { timeoutMs = Infinity } = {}] = rest;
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
   * @template {keyof G['calls'] & string} Name
   * @param {Name} name
   * @param {Arguments<G['calls'][Name]['args']>} rest
   * @throws {Refusal | Closed} If the call cannot be sent.
   */
  send(name, ...rest) {
    this.#transmit(name, rest[0] ?? {}, undefined);
  }

  /**
   * @template {keyof Events<G>} Name
   * @param {Name} event
   * @param {Events<G>[Name]} listener
   * @returns {() => void} Removes the listener.
   */
  on(event, listener) {
    return this.#events.add(event, listener);
  }

  /**
   * Handles a call from the server. One with no handler is dropped, so that an older client keeps working.
   * @template {keyof G['serverCalls'] & string} Name
   * @param {Name} name
   * @param {(args: G['serverCalls'][Name]) => void} handler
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
    if (message.length > MESSAGE_BYTES_MAX) {
      throw new Refusal('too_large', `the call has ${message.length} bytes, and ${MESSAGE_BYTES_MAX} are allowed`);
    }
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
  #receive({ queued, welcome, control, frame, pong, notice }) {
    if (pong) this.#clock.pong(pong.serverMicros, pong.nonce, nowMicros());
    if (notice) this.#events.emit('notice', [notice.text]);
    if (queued) this.#events.emit('queued', [queued.position]);
    if (welcome) this.#welcome(welcome);
    if (control) this.#handOver(toId(control.entity));
    // A newer server may have parts that this client does not know.
    if (frame && PARTS.includes(frame.part)) this.#apply(frame);
  }

  /** @param {Welcome} welcome */
  #welcome({ guestToken, entity, serverMicros }) {
    this.#clock.welcome(serverMicros, nowMicros());
    if (this.#welcomed) {
      // Before any listener runs, for its calls must come after these.
      for (const message of this.#unconfirmed()) this.#link?.send(message);
      const reports = this.#replicas.resume();
      this.#events.emit('resume', []);
      this.#tell(reports);
    } else {
      this.#replicas.welcome(toId(entity));
      this.#guestToken = guestToken || undefined;
      this.#welcomed = true;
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
    const reports = this.#replicas.apply(frame, performance.now());
    this.#calls.get(frame.part)?.confirm(frame.lastCall);
    if (this.#login && this.account) {
      this.#login.resolve(undefined);
      this.#login = undefined;
    }
    this.#tell(reports);
    for (const { reply, call } of this.#tally.take(frame)) {
      const refusal = reply && this.#calls.get(frame.part)?.settle(reply);
      if (refusal) this.#events.emit('refusal', [refusal]);
      if (call) this.#handlers.emit(call.name, [decodeArguments(call.args)]);
    }
  }

  /** @param {Report[]} reports */
  #tell(reports) {
    for (const [event, ...args] of reports) this.#events.emit(event, args);
  }

  /** @param {Closed} cause */
  #end(cause) {
    this.#login?.reject(cause);
    for (const calls of this.#calls.values()) calls.abandon(cause);
    this.#events.emit('close', [cause]);
  }
}

/**
 * Replicas follow the schema that the server sends, and the game's types are taken on trust.
 * @param {unknown} replicas
 * @returns {any}
 */
const typed = (replicas) => replicas;

function notInControl() {
  return new Refusal('not_in_control', 'the game has handed the client to another entity');
}
