import { Refusal } from './errors.js';
import { decodeValue } from './values.js';

/** @import { Reply, Shape } from './messages.js' */

/** @typedef {{ shape?: Shape, resolve(value: unknown): void, reject(error: Error): void }} Waiter */

/** The calls to one part: their numbers, those to send again after a resume, and who waits for a reply. */
export class Calls {
  /** @type {Uint8Array<ArrayBuffer>[]} The messages of the newest calls, which the part is not known to have run. */
  unconfirmed = [];
  #lastNumber = 0;
  /** @type {Map<number, Waiter>} */
  #waiters = new Map();

  get nextNumber() {
    return this.#lastNumber + 1;
  }

  /** @param {Uint8Array<ArrayBuffer>} message A call with `nextNumber`. @param {Waiter | undefined} waiter */
  begin(message, waiter) {
    this.#lastNumber += 1;
    this.unconfirmed.push(message);
    if (waiter) this.#waiters.set(this.#lastNumber, waiter);
  }

  /** @param {number} lastCall The last that the part has run. After a crash it may be lower than before. */
  confirm(lastCall) {
    this.unconfirmed.splice(0, this.unconfirmed.length - (this.#lastNumber - lastCall));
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
    this.unconfirmed = [];
    this.#lastNumber = 0;
  }
}
