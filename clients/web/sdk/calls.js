import { Refusal } from './errors.js';
import { decodeValue } from './values.js';

/** @import { Reply, Shape } from './messages.js' */

/** @typedef {{ shape?: Shape, resolve(value: unknown): void, reject(error: Error): void }} Waiter */

/** The calls to one part: their numbers, and who waits for a reply. */
export class Calls {
  #lastNumber = 0;
  /** @type {Map<number, Waiter>} */
  #waiters = new Map();

  /** @param {Waiter | undefined} waiter @returns {number} The call's number. */
  begin(waiter) {
    this.#lastNumber += 1;
    if (waiter) this.#waiters.set(this.#lastNumber, waiter);
    return this.#lastNumber;
  }

  /** @param {Reply} reply @returns {Refusal | undefined} The refusal of a call that asked for no reply. */
  settle({ number, value, refusal }) {
    const waiter = this.#waiters.get(number);
    const detail = refusal?.detail.length ? decodeValue(refusal.detail) : undefined;
    const error = refusal && new Refusal(refusal.code, refusal.reason, refusal.cause || undefined, detail);
    if (!waiter) return error;
    if (error) waiter.reject(error);
    else waiter.resolve(decodeValue(value, waiter.shape));
    this.#waiters.delete(number);
    return undefined;
  }

  /**
   * Fails all that wait, and numbers from 1 again.
   * @param {Error} error
   */
  abandon(error) {
    for (const waiter of this.#waiters.values()) waiter.reject(error);
    this.#waiters.clear();
    this.#lastNumber = 0;
  }
}
