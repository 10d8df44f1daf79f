// A client's calls, from `Client.call` or `Client.send` until their outcome is known.
//
// | State       | The call                                      | If it is abandoned now, its outcome is |
// |-------------|-----------------------------------------------|----------------------------------------|
// | queued      | Has a number, and waits for a connection      | `not_run`                              |
// | written     | Has been given to a socket                    | `unknown`                              |
// | confirmed   | Has run, says `Frame.last_call`               | `unknown`                              |
// | settled     | Has had its reply, or the server's refusal    |                                        |
// | timed out   | Has failed as `unknown`; its reply is dropped |                                        |
//
// Queued and written calls are "unconfirmed". The end of the session abandons every call, and a handover abandons
// those to the cell and avatar parts. A one-way call is forgotten once it is confirmed.
//
// Invariants:
// - The calls to each part are numbered 1, 2, 3 and so on, with no gap, or the gate would close the connection. So
//   every check that may refuse a call comes before the call takes its number.
// - A resume sends the unconfirmed calls again, with the same numbers, before any new call. The server skips those
//   that it has run, so each call runs at most once.
// - The unconfirmed calls always fit within what a gate takes at once.
import { nowMicros } from './clock.js';
import { notSent } from './errors.js';
import { encodeCall } from './messages.js';
import { PartCalls } from './part-calls.js';
import { Limit, Part } from './protocol.js';
import { RateLimit } from './rate.js';

/** @import { Outcome } from './errors.js' */
/** @import { Waiter } from './part-calls.js' */
/** @import { ExposedCall, Reply } from './protocol.js' */

/** The parts that take calls. A watched part takes none. */
export const CALLABLE_PARTS = [Part.BASE, Part.CELL, Part.AVATAR];

/**
 * A resume sends all unconfirmed calls at once, and a gate closes the connection when over 1 MiB of calls wait.
 * The gate also counts each call's wrapper, so this leaves room for those.
 */
const UNCONFIRMED_BYTES_MAX = 900_000;

/** The calls to all parts, and the limits that they share. */
export class Calls {
  #byPart = new Map(CALLABLE_PARTS.map((part) => [part, new PartCalls()]));
  #rateLimit = new RateLimit();

  /**
   * Numbers a call, and keeps it until it is confirmed.
   * @param {ExposedCall} exposed
   * @param {Uint8Array} args
   * @param {Waiter | undefined} waiter Undefined for a one-way call.
   * @param {{ turn: number, connected: boolean }} connection
   * @param {number} [drawnTick]
   * @returns The call's number, and the message to send.
   * @throws {import('./errors.js').Refusal} If the call would break one of the gate's limits.
   */
  begin({ name, part, reply }, args, waiter, { turn, connected }, drawnTick) {
    const partCalls = /** @type {PartCalls} */ (this.#byPart.get(part));
    const number = partCalls.nextNumber;
    const message = encodeCall({ part, number, name, args, wantsReply: waiter !== undefined, turn, drawnTick });
    this.#checkLimits(message);

    partCalls.begin({ name, message, replyShape: reply, waiter }, connected);
    return { number, message };
  }

  /**
   * Call this at each `Welcome`, because the gate counts each connection's messages from zero.
   * @param {number} callsPerSecond
   */
  resetRateLimit(callsPerSecond) {
    this.#rateLimit = new RateLimit(callsPerSecond);
  }

  interrupt() {
    for (const partCalls of this.#byPart.values()) partCalls.interrupt();
  }

  /** @returns The messages to send first on the new connection. */
  resume() {
    return [...this.#byPart.values()].flatMap((partCalls) => partCalls.resume());
  }

  /** @param {number} part @param {number} lastCall The number of the last call that the part has run. */
  confirm(part, lastCall) {
    const partCalls = this.#byPart.get(part);
    if (partCalls) this.#rateLimit.charge(partCalls.confirm(lastCall), nowMicros());
  }

  /**
   * @param {number} part
   * @param {Reply} reply
   * @returns The refusal, if it is of a one-way call, which has no promise to reject.
   */
  settle(part, reply) {
    return this.#byPart.get(part)?.settle(reply);
  }

  /**
   * Gives up on the calls to these parts, and fails those that wait for a reply.
   * @param {number[]} parts
   * @param {(outcome: Outcome) => Error} errorFor
   * @returns The calls that were unconfirmed.
   */
  abandon(parts, errorFor) {
    const unconfirmed = parts.flatMap((part) => this.#byPart.get(part)?.abandon(errorFor) ?? []);
    this.#rateLimit.charge(unconfirmed.length, nowMicros());
    return unconfirmed;
  }

  /** @param {Uint8Array} message */
  #checkLimits(message) {
    if (message.length > Limit.MESSAGE_BYTES) {
      throw notSent('too_large', `the call has ${message.length} bytes, and ${Limit.MESSAGE_BYTES} are allowed`);
    }

    const unconfirmed = [...this.#byPart.values()].flatMap((partCalls) => partCalls.unconfirmed);
    const bytes = unconfirmed.reduce((sum, call) => sum + call.message.length, message.length);
    if (unconfirmed.length >= Limit.UNCONFIRMED_CALLS || bytes > UNCONFIRMED_BYTES_MAX) {
      throw notSent('too_many_calls', 'too many calls wait for the game, so this one was not sent');
    }

    if (!this.#rateLimit.allowsCall(unconfirmed.length, nowMicros())) {
      throw notSent('too_many_calls', 'calls come faster than the gate allows, so this one was not sent');
    }
  }
}
