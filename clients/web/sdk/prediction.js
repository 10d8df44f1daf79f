// Predicts the player's own entity, so that it answers the controls at once.
//
// Each input is sent, applied to the predicted state, and kept. When a frame says which inputs the server has played,
// the prediction starts again from the server's state and "replays" the rest. If that ends somewhere else, the
// difference is a "correction", which is drawn away smoothly.
import { inputLinkOf } from './client.js';
import { Closed, Refusal } from './errors.js';

/** @import { Client } from './client.js' */
/** @import { Replica } from './entity.js' */
/** @import { Game } from './game.js' */
/** @import { InputAck } from './protocol.js' */
/** @import { Vector } from './walker.js' */

/**
 * A game's own rules for what an input does, as its server has them.
 * @template {Game} G
 * @template Input, State
 * @typedef {object} PredictionRules
 * @property {(player: Replica<G>, position: Vector) => State} [serverState] The state that the server has. `position`
 *   is the player's, not rounded, and is the default.
 * @property {(state: State, input: Input, seconds: number) => State} step Plays one tick. An input is played again in
 *   each replay, so a step should have no other effect.
 * @property {(state: State) => Vector} [position] Where a state has the player. The default is the state itself.
 */
/**
 * @template State
 * @typedef {object} Running
 * @property {State} state
 * @property {number} frameTick The tick of the frame that `state` builds on.
 * @property {number} tickSeconds
 * @property {number} updatedAtMs
 * @property {number} tickShare How much of the present tick has passed, from 0 to 1.
 * @property {Vector} lastStep How far the last input has moved the player.
 * @property {Vector} offset What is left to draw away of the corrections.
 */

/** After a stall, the ticks of at most this many seconds are made up for. */
const CATCH_UP_SECONDS_MAX = 0.1;
/** Each input that the server has to spare makes the client's tick longer by this share. */
const SLOWDOWN_PER_SPARE = 1 / 16;
const SLOWDOWN_MAX = 0.25;
/** Half of a correction is drawn away in this many seconds. */
const SMOOTHING_HALF_LIFE = 0.05;
/** A correction of more metres than this is a teleport, and is drawn as one. */
const SNAP_DISTANCE = 3;
const ZERO = { x: 0, y: 0, z: 0 };

/**
 * The player's predicted state, and the clock for its inputs. It runs while the player is in a space.
 * @template {Game} [G=Game]
 * @template {keyof G['calls'] & string} [Name=keyof G['calls'] & string]
 * @template [State=Vector]
 */
export class Prediction {
  #client;
  #link;
  #name;
  #rules;
  /** @type {{ number: number, input: G['calls'][Name]['args'] }[]} The inputs that the server has not played yet. */
  #pending = [];
  /** The turn of control in which the pending inputs are numbered. */
  #turn = 0;
  /** @type {Running<State> | undefined} */
  #running;
  /** @type {number | undefined} */
  #correction;

  /**
   * @param {Client<G>} client
   * @param {Name} name The game's input.
   * @param {PredictionRules<G, G['calls'][Name]['args'], State>} rules
   */
  constructor(client, name, rules) {
    this.#client = client;
    this.#link = inputLinkOf(client);
    this.#name = name;
    this.#rules = rules;
  }

  /** The state after the last input. Undefined outside a space. */
  get state() {
    return this.#running?.state;
  }

  /**
   * Where to draw the player: part of the way through the last input's step, with corrections smoothed.
   * @returns {Vector | undefined}
   */
  get position() {
    if (!this.#running) return undefined;

    const { state, lastStep, tickShare, offset } = this.#running;
    return plus(minus(this.#positionOf(state), scaled(lastStep, 1 - tickShare)), offset);
  }

  /** How many metres the last `update` has moved the predicted position, if it had a new frame. */
  get correction() {
    return this.#correction;
  }

  /**
   * Call this in each animation frame, before drawing. It takes in the newest frame, and then sends and applies the
   * inputs that are due. None is due outside a space, after the end, or while a second's inputs wait for the server.
   * @param {() => G['calls'][Name]['args']} nextInput Is called once for each input.
   * @throws {Refusal} If an input does not fit the game's schema.
   */
  update(nextInput) {
    const nowMs = performance.now();
    const { turn, isClosed, inputAck, timeline } = this.#link.status();
    const { player, space } = this.#client;

    this.#correction = undefined;
    if (turn !== this.#turn) {
      this.#turn = turn;
      this.#pending = [];
      this.#running = undefined;
    }
    if (!inputAck || !timeline || !player || !space) {
      this.#running = undefined;
      return;
    }

    // The inputs must claim the tick that this animation frame is about to draw, and not that of the one before.
    if (timeline.hasDrawn) timeline.draw(nowMs);

    if (this.#running?.frameTick !== timeline.newest) {
      const tickSeconds = Math.fround(1 / space.tickHz);
      this.#running = this.#restart(this.#replay(player, inputAck, tickSeconds), timeline.newest, tickSeconds, nowMs);
    }

    const running = this.#running;
    const ticks = passTime(running, inputAck.spare, nowMs);
    const due = isClosed ? 0 : Math.min(ticks, space.tickHz - this.#pending.length);
    for (let sent = 0; sent < due; sent++) {
      if (!this.#send(running, nextInput())) break;
    }
  }

  /**
   * Plays the inputs that the server has not played yet, from the server's state.
   * @param {Replica<G>} player
   * @param {InputAck} ack
   * @param {number} tickSeconds
   */
  #replay(player, { lastCall, x, y, z }, tickSeconds) {
    this.#pending = this.#pending.filter(({ number }) => number > lastCall);

    const rules = this.#rules;
    const position = { x, y, z };
    let state = rules.serverState ? rules.serverState(player, position) : /** @type {State} */ (position);
    for (const { input } of this.#pending) state = rules.step(state, input, tickSeconds);
    return state;
  }

  /**
   * Goes on from a replayed state, and notes how far that corrects the earlier prediction.
   * @param {State} state
   * @param {number} frameTick
   * @param {number} tickSeconds
   * @param {number} nowMs
   * @returns {Running<State>}
   */
  #restart(state, frameTick, tickSeconds, nowMs) {
    const old = this.#running;
    const running = { state, frameTick, tickSeconds, updatedAtMs: nowMs, tickShare: 0, lastStep: ZERO, offset: ZERO };
    if (!old) return running;

    const error = minus(this.#positionOf(old.state), this.#positionOf(state));
    this.#correction = Math.hypot(error.x, error.y, error.z);
    running.updatedAtMs = old.updatedAtMs;
    running.tickShare = old.tickShare;
    if (this.#correction <= SNAP_DISTANCE) {
      running.lastStep = old.lastStep;
      running.offset = plus(old.offset, error);
    }
    return running;
  }

  /**
   * @param {Running<State>} running
   * @param {G['calls'][Name]['args']} input
   * @returns {boolean} False if the client takes no call just now. The input is then not applied either.
   */
  #send(running, input) {
    let sent;
    try {
      sent = this.#link.send(this.#name, input);
    } catch (error) {
      if (error instanceof Closed) return false;
      if (error instanceof Refusal && error.code === 'too_many_calls') return false;
      throw error;
    }
    this.#pending.push(sent);

    const before = this.#positionOf(running.state);
    running.state = this.#rules.step(running.state, sent.input, running.tickSeconds);
    running.lastStep = minus(this.#positionOf(running.state), before);
    return true;
  }

  /** Gives a copy, because a step may change its state in place. @param {State} state */
  #positionOf(state) {
    const { x, y, z } = this.#rules.position ? this.#rules.position(state) : /** @type {Vector} */ (state);
    return { x, y, z };
  }
}

/**
 * Fades the corrections, runs the clock for inputs, and returns how many ticks have begun.
 * @param {Running<unknown>} running
 * @param {number} spare As in `InputAck`.
 * @param {number} nowMs
 */
function passTime(running, spare, nowMs) {
  const elapsed = (nowMs - running.updatedAtMs) / 1000;
  running.updatedAtMs = nowMs;
  running.offset = scaled(running.offset, 0.5 ** (elapsed / SMOOTHING_HALF_LIFE));

  const slowdown = Math.min(spare * SLOWDOWN_PER_SPARE, SLOWDOWN_MAX);
  const counted = Math.min(elapsed, Math.max(CATCH_UP_SECONDS_MAX, running.tickSeconds));
  // Time is rounded as `tickSeconds` is, or a whole tick's time could come to just under one tick.
  const ticks = running.tickShare + Math.fround(Math.fround(counted) / (running.tickSeconds * (1 + slowdown)));
  running.tickShare = ticks % 1;
  if (ticks >= 1) running.lastStep = ZERO;
  return Math.floor(ticks);
}

/** @param {Vector} one @param {Vector} other */
const plus = (one, other) => ({ x: one.x + other.x, y: one.y + other.y, z: one.z + other.z });
/** @param {Vector} one @param {Vector} other */
const minus = (one, other) => ({ x: one.x - other.x, y: one.y - other.y, z: one.z - other.z });
/** @param {Vector} vector @param {number} factor */
const scaled = ({ x, y, z }, factor) => ({ x: x * factor, y: y * factor, z: z * factor });
