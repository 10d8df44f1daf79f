import { encodeArguments } from './arguments.js';
import { toId } from './bytes.js';
import { CALLABLE_PARTS, Calls } from './calls.js';
import { Clock, nowMicros } from './clock.js';
import { EventDeduplicator } from './deduplicator.js';
import { Closed, Refusal, notSent } from './errors.js';
import { Listeners } from './listeners.js';
import { Capability, Part } from './protocol.js';
import { Replicas } from './replicas.js';
import { ResumableConnection } from './resumable.js';
import { decodeArguments, decodeValue } from './values.js';

/** @import { UnknownNames } from './arguments.js' */
/** @import { Change } from './edits.js' */
/** @import { Replica } from './entity.js' */
/** @import { Outcome } from './errors.js' */
/** @import { Arguments, Game, GeneratedGame } from './game.js' */
/** @import { Waiter } from './part-calls.js' */
/** @import { Frame, InputAck, ServerMessage, Welcome } from './protocol.js' */
/** @import { Space, WorldEvent } from './replicas.js' */
/** @import { Transport } from './socket.js' */
/** @import { Timeline } from './timeline.js' */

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
 * @property {(refusal: Refusal) => void} refusal A one-way call was refused, or a handover may have dropped it.
 * @property {(text: string) => void} notice An operator's message to all players.
 * @property {(position: number) => void} queued The login waits its turn. The first in the queue is 1.
 * @property {(cause: Closed) => void} interrupt The connection broke. `resume` or `close` follows.
 * @property {() => void} resume The session goes on, and each part is about to start afresh.
 * @property {(cause: Closed) => void} close
 */

/**
 * What a `Prediction` needs of a client beyond its public members.
 * @typedef {object} InputLink
 * @property {() => { turn: number, isClosed: boolean, inputAck?: InputAck, timeline?: Timeline }} status
 * @property {(name: string, input: Record<string, unknown>) => { number: number, input: Record<string, unknown> }} send
 *   Returns the call's number, and a copy of the input as the server gets it, with each f32 rounded.
 */

/** @type {<G extends Game>(client: Client<G>) => InputLink} Set by `Client`, whose private members it reads. */
export let inputLinkOf;

const RESUME_FOR_MS = 60_000;
const KNOWN_PARTS = Object.values(Part);

/**
 * One player's session in a game. It resumes by itself when the connection breaks. A client logs in only once, so after
 * `close`, make a new one.
 * @template {Game} [G=Game] The game's types, from `cellmesh codegen`.
 */
export class Client {
  #replicas = new Replicas();
  #events = new Listeners();
  #handlers = new Listeners();
  #calls = new Calls();
  #deduplicator = new EventDeduplicator();
  #clock = new Clock();
  #welcomed = false;
  /** @type {ResumableConnection | undefined} */
  #connection;
  /** @type {string | undefined} */
  #guestToken;
  /** @type {Waiter | undefined} Settles the promise from `connect`. Undefined once the login is complete. */
  #login;
  /** @type {UnknownNames} */
  #unknownNames;

  static {
    inputLinkOf = (client) => client.#inputLink();
  }

  /**
   * @param {GeneratedGame<G>} [game] From `cellmesh codegen`. It decides what happens to an argument that the server's
   *   game lacks. With generated types the compiler has checked the name, so the argument is from another version of
   *   the game, and is left out. Without them the name may be misspelt, so the call is refused.
   */
  constructor(game) {
    this.#unknownNames = game ? 'omit' : 'refuse';
  }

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
    return this.#connection?.connected ?? false;
  }

  get roundTripMs() {
    return this.#connection?.roundTripMs;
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
      if (this.#connection) throw new Error('a Client connects once; make a new one');

      this.#connection = new ResumableConnection(url, login, {
        message: (message) => this.#receive(message),
        ackState: () => ({ acks: this.#deduplicator.acks(this.watched), turn: this.#connection?.turn ?? 0 }),
        interrupt: (cause) => this.#interrupt(cause),
        close: (cause) => this.#end(cause),
      });
      this.#login = { resolve: () => resolve(), reject };
    });
  }

  /**
   * Calls the player, or else the account. Resolves to the reply; rejects with `Refusal` or `Closed`, whose `outcome`
   * says whether the call ran. Without `timeoutMs`, it times out after 30 s of being connected.
   * @template {keyof G['calls'] & string} Name
   * @param {Name} name
   * @param {Arguments<G['calls'][Name]['args'], [options?: { timeoutMs?: number }]>} rest
   * @returns {Promise<G['calls'][Name]['reply']>}
   */
  call(name, ...rest) {
    return new Promise((resolve, reject) => {
      const [args = {}, options] = rest;
      const timeoutMs = options?.timeoutMs ?? undefined;
      if (Number.isNaN(timeoutMs)) throw new RangeError('timeoutMs is NaN');
      this.#transmit(name, args, { timeoutMs, resolve, reject });
    });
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
    this.#connection?.logOut();
  }

  /** @param {string} name @param {Record<string, unknown>} values @param {Waiter | undefined} waiter */
  #transmit(name, values, waiter) {
    const connection = this.#connection;
    if (connection?.closed) throw closedCall(connection.closed, 'not_run');
    if (!connection || (this.#login && !this.player)) throw new Error('wait for connect() before making a call');

    const call = this.#replicas.exposedCall(name);
    if (!call && !this.player) throw notInControl('not_run');
    if (!call || !CALLABLE_PARTS.includes(call.part)) {
      throw notSent('unknown_call', `the player has no exposed call ${name}`);
    }

    const args = encodeArguments(call.args, values, this.#unknownNames);
    const drawnTick = this.#replicas.drawnTickFor(call.part);
    const { number, message } = this.#calls.begin(call, args, waiter, connection, drawnTick);
    connection.send(message);
    return { number, args, shape: call.args };
  }

  /** @returns {InputLink} */
  #inputLink() {
    return {
      status: () => ({
        turn: this.#connection?.turn ?? 0,
        isClosed: Boolean(this.#connection?.closed),
        inputAck: this.#replicas.inputAck,
        timeline: this.#replicas.timeline,
      }),
      send: (name, input) => {
        const { number, args, shape } = this.#transmit(name, input, undefined);
        return { number, input: /** @type {Record<string, unknown>} */ (decodeValue(args, shape)) };
      },
    };
  }

  /** @param {ServerMessage} message */
  #receive({ queued, welcome, control, frame, pong, notice }) {
    if (pong) this.#clock.pong(pong.serverMicros, pong.nonce, nowMicros());
    if (notice) this.#events.emit('notice', [notice.text]);
    if (queued) this.#events.emit('queued', [queued.position]);
    if (welcome) this.#welcome(welcome);
    if (control) this.#handOver(toId(control.entity));
    // A newer server may have parts that this client does not know.
    if (frame && KNOWN_PARTS.includes(frame.part)) this.#apply(frame);
  }

  /** @param {Welcome} welcome */
  #welcome({ capabilities, guestToken, entity, serverMicros, callsPerSecond }) {
    this.#replicas.canSkipTicks = (capabilities & Capability.SKIP_TICKS) !== 0;
    this.#calls.resetRateLimit(callsPerSecond);
    this.#clock.welcome(serverMicros, nowMicros());
    if (this.#welcomed) {
      this.#resume();
      return;
    }

    this.#replicas.welcome(toId(entity));
    this.#guestToken = guestToken || undefined;
    this.#welcomed = true;
  }

  #resume() {
    // A listener may make new calls, and those must follow the old ones. So the old ones are sent first.
    for (const message of this.#calls.resume()) this.#connection?.send(message);

    const events = this.#replicas.resume();
    this.#events.emit('resume', []);
    this.#emitAll(events);
  }

  /** @param {string} playerId */
  #handOver(playerId) {
    this.#deduplicator.handOver();
    const abandoned = this.#calls.abandon([Part.CELL, Part.AVATAR], notInControl);
    this.#emitAll(this.#replicas.handOver(playerId));

    // A one-way call has no promise to reject, so its loss is reported as an event.
    for (const { name, waiter } of abandoned) {
      if (waiter) continue;
      const reason = `the game handed the client to another entity before it confirmed ${name}`;
      this.#reportRefusal(new Refusal('not_in_control', reason, { outcome: 'unknown' }));
    }
  }

  /** @param {Frame} frame */
  #apply(frame) {
    const events = this.#replicas.apply(frame, performance.now());
    this.#calls.confirm(frame.part, frame.lastCall);

    if (this.#login && this.account) {
      this.#login.resolve(undefined);
      this.#login = undefined;
    }

    this.#emitAll(events);
    for (const { reply, call } of this.#deduplicator.takeNew(frame)) {
      // A listener may have closed the client, which has already failed the call that this reply is for.
      if (reply && !this.#connection?.closed) {
        const refusal = this.#calls.settle(frame.part, reply);
        if (refusal) this.#reportRefusal(refusal);
      }
      if (call) this.#handlers.emit(call.name, [decodeArguments(call.args)]);
    }
  }

  /** @param {Refusal} refusal Of a one-way call, which has no promise to reject. */
  #reportRefusal(refusal) {
    if (this.#events.has('refusal')) this.#events.emit('refusal', [refusal]);
    else console.warn(`Cellmesh: a send was refused, and nothing listens for 'refusal': ${refusal.message}`);
  }

  /** @param {WorldEvent[]} events */
  #emitAll(events) {
    for (const [event, ...args] of events) this.#events.emit(event, args);
  }

  /** @param {Closed} cause */
  #interrupt(cause) {
    this.#calls.interrupt();
    this.#events.emit('interrupt', [cause]);
  }

  /** @param {Closed} cause */
  #end(cause) {
    this.#login?.reject(cause);
    this.#calls.abandon(CALLABLE_PARTS, (outcome) => closedCall(cause, outcome));
    this.#events.emit('close', [cause]);
  }
}

/**
 * Casts replicas to the game's generated types. Nothing checks that those types match the schema that the server sent.
 * @param {unknown} replicas
 * @returns {any}
 */
const typed = (replicas) => replicas;

/** @param {Outcome} outcome */
function notInControl(outcome) {
  return new Refusal('not_in_control', 'the game has handed the client to another entity', { outcome });
}

/** @param {Closed} cause Why the session ended. @param {Outcome} outcome */
function closedCall(cause, outcome) {
  return new Closed(cause.code, cause.reason, { outcome, cause });
}
