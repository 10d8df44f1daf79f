import { encodeArguments } from './arguments.js';
import { toHex } from './bytes.js';
import { Connection } from './connection.js';
import { Closed, Refusal } from './errors.js';
import { Listeners } from './listeners.js';
import { encodeCall, encodeHello } from './messages.js';
import { unpack, unpackRecord } from './msgpack.js';
import { Replicas } from './replicas.js';

/** @import { Frame, Reply, ServerMessage, Space } from './messages.js' */
/** @import { Replica } from './replicas.js' */

/**
 * @typedef {object} Events
 * @property {(space: Space | undefined) => void} space The player entered a space, or is in none.
 * @property {(entity: Replica) => void} enter
 * @property {(entity: Replica) => void} leave
 * @property {(entity: Replica, component: string, field: string, before: unknown) => void} change
 * @property {(refusal: Refusal) => void} refusal A one-way call was refused.
 * @property {(cause: Closed) => void} close
 */
/** @typedef {{ resolve(value: unknown): void, reject(error: Error): void }} Waiter */

/** One player's connection to a game. It connects once: make another to come back. */
export class Client {
  #replicas = new Replicas();
  #events = new Listeners();
  #handlers = new Listeners();
  /** @type {Connection | undefined} */
  #connection;
  /** @type {{ guestToken: string, id: string } | undefined} */
  #identity;
  /** @type {Waiter | undefined} */
  #login;
  /** @type {Map<number, number>} */
  #lastNumbers = new Map();
  /** @type {Map<string, Waiter>} */
  #waiters = new Map();

  /** @returns {ReadonlyMap<string, Replica>} Everything in view, by id. */
  get entities() {
    return this.#replicas.entities;
  }

  /** @returns {Replica | undefined} */
  get player() {
    return this.#identity && this.entities.get(this.#identity.id);
  }

  get space() {
    return this.#replicas.space;
  }

  /** A secret. Give it to `connect` to come back as the same player. */
  get guestToken() {
    return this.#identity?.guestToken;
  }

  get roundTripMs() {
    return this.#connection?.roundTripMs;
  }

  /**
   * Logs in as a guest. Resolves once `player` is there and calls can be made; rejects with `Closed`.
   * @param {string | URL} url
   * @param {{ name?: string, guestToken?: string }} [login]
   * @returns {Promise<void>}
   */
  connect(url, { name = '', guestToken = '' } = {}) {
    return new Promise((resolve, reject) => {
      if (this.#connection) throw new Error('a Client connects once; make a new one');
      this.#connection = new Connection(new WebSocket(url), encodeHello(guestToken, name), {
        message: (message) => this.#receive(message),
        close: (cause) => this.#end(cause),
      });
      this.#login = { resolve: () => resolve(), reject };
    });
  }

  /**
   * Calls the player's entity. Resolves to the reply; rejects with `Refusal` or `Closed`.
   * @param {string} name
   * @param {Record<string, unknown>} [args]
   * @returns {Promise<unknown>}
   */
  call(name, args = {}) {
    return new Promise((resolve, reject) => {
      this.#waiters.set(this.#transmit(name, args, true), { resolve, reject });
    });
  }

  /**
   * Calls the player's entity and asks for no reply. The server's refusal comes as a `refusal` event.
   * @param {string} name
   * @param {Record<string, unknown>} [args]
   * @throws {Refusal | Closed} If the call cannot be sent.
   */
  send(name, args = {}) {
    this.#transmit(name, args, false);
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

  close() {
    this.#connection?.close(new Closed('closed', 'the client closed the connection'));
  }

  /** @param {string} name @param {Record<string, unknown>} values @param {boolean} wantsReply */
  #transmit(name, values, wantsReply) {
    if (this.#connection?.closed) throw this.#connection.closed;
    if (!this.#connection || this.#login) throw new Error('wait for connect() before making a call');
    const call = this.#replicas.exposedCall(name);
    if (!call) throw new Refusal('unknown_call', `the player has no exposed call ${name}`);
    // Before it takes a number: a gap in the numbers would close the connection.
    const args = encodeArguments(call.args, values);
    const { part } = call;
    const number = (this.#lastNumbers.get(part) ?? 0) + 1;
    this.#lastNumbers.set(part, number);
    this.#connection.send(encodeCall({ part, number, name, args, wantsReply }));
    return callKey(part, number);
  }

  /** @param {ServerMessage} message */
  #receive({ welcome, frame }) {
    if (welcome) this.#identity = { guestToken: welcome.guestToken, id: toHex(welcome.entity) };
    if (frame) this.#apply(frame);
  }

  /** @param {Frame} frame */
  #apply(frame) {
    if (!this.#identity) throw new RangeError('a frame came before the welcome');
    const notices = this.#replicas.apply(frame, performance.now());
    if (this.#login && this.player) {
      this.#login.resolve(undefined);
      this.#login = undefined;
    }
    for (const [event, ...args] of notices) this.#events.emit(event, args);
    for (const { reply, call } of frame.events) {
      if (reply) this.#settle(reply);
      if (call) this.#handlers.emit(call.name, [unpackRecord(call.args)]);
    }
  }

  /** @param {Reply} reply */
  #settle({ part, number, value, refusal }) {
    const key = callKey(part, number);
    const waiter = this.#waiters.get(key);
    if (!refusal) waiter?.resolve(value?.length ? unpack(value) : null);
    else if (waiter) waiter.reject(new Refusal(refusal.code, refusal.reason));
    else this.#events.emit('refusal', [new Refusal(refusal.code, refusal.reason)]);
    this.#waiters.delete(key);
  }

  /** @param {Closed} cause */
  #end(cause) {
    this.#login?.reject(cause);
    for (const waiter of this.#waiters.values()) waiter.reject(cause);
    this.#waiters.clear();
    this.#events.emit('close', [cause]);
  }
}

/** @param {number} part @param {number} number */
function callKey(part, number) {
  return `${part}/${number}`;
}
