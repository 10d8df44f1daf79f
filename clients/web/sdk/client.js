import { encodeArguments } from './arguments.js';
import { toHex } from './bytes.js';
import { Calls } from './calls.js';
import { Connection } from './connection.js';
import { Refusal } from './errors.js';
import { Listeners } from './listeners.js';
import { PART_AVATAR, PART_BASE, PART_CELL, encodeCall, encodeHello } from './messages.js';
import { Replicas } from './replicas.js';
import { decodeArguments } from './values.js';

/** @import { Waiter } from './calls.js' */
/** @import { Change } from './edits.js' */
/** @import { Replica } from './entity.js' */
/** @import { Closed } from './errors.js' */
/** @import { Frame, ServerMessage } from './messages.js' */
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
 * @property {(cause: Closed) => void} close
 */

/** `setTimeout` takes any longer delay for none at all. */
const TIMEOUT_MS_MAX = 2 ** 31 - 1;

/** One player's connection to a game. It connects once: make another to come back. */
export class Client {
  #replicas = new Replicas();
  #events = new Listeners();
  #handlers = new Listeners();
  #calls = new Map([PART_BASE, PART_CELL, PART_AVATAR].map((part) => [part, new Calls()]));
  #turn = 0;
  /** @type {Connection | undefined} */
  #connection;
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

  get roundTripMs() {
    return this.#connection?.roundTripMs;
  }

  /**
   * Logs in as a guest. Resolves once `account` is there and calls can be made; rejects with `Closed`.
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
    this.#connection?.logOut();
  }

  /** @param {string} name @param {Record<string, unknown>} values @param {Waiter | undefined} waiter */
  #transmit(name, values, waiter) {
    if (this.#connection?.closed) throw this.#connection.closed;
    if (!this.#connection || (this.#login && !this.player)) throw new Error('wait for connect() before making a call');
    const call = this.#replicas.exposedCall(name);
    if (!call && !this.player) throw notInControl();
    const calls = call && this.#calls.get(call.part);
    if (!calls) throw new Refusal('unknown_call', `the player has no exposed call ${name}`);
    // Before it takes a number: a gap in the numbers would close the connection.
    const args = encodeArguments(call.args, values);
    const number = calls.begin(waiter && { ...waiter, shape: call.reply });
    this.#connection.send(encodeCall({ part: call.part, number, name, args, wantsReply: !!waiter, turn: this.#turn }));
  }

  /** @param {ServerMessage} message */
  #receive({ welcome, control, frame }) {
    if (welcome) {
      this.#guestToken = welcome.guestToken;
      this.#replicas.welcome(toHex(welcome.entity));
    }
    if ((control || frame) && this.#guestToken === undefined) throw new RangeError('it came before the welcome');
    if (control) this.#handOver(control.turn, toHex(control.entity));
    if (frame) this.#apply(frame);
  }

  /** @param {number} turn @param {string} playerId */
  #handOver(turn, playerId) {
    this.#turn = turn;
    for (const part of [PART_CELL, PART_AVATAR]) this.#calls.get(part)?.abandon(notInControl());
    this.#tell(this.#replicas.handOver(playerId));
  }

  /** @param {Frame} frame */
  #apply(frame) {
    const notices = this.#replicas.apply(frame, performance.now());
    if (this.#login && this.account) {
      this.#login.resolve(undefined);
      this.#login = undefined;
    }
    this.#tell(notices);
    for (const { reply, call } of frame.events) {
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
