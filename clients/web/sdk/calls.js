import { Deadline } from './deadline.js';
import { Refusal } from './errors.js';
import { Outcome as WireOutcome } from './protocol.js';
import { decodeValue } from './values.js';

/** @import { Outcome } from './errors.js' */
/** @import { Refusal as WireRefusal, Reply, Shape } from './protocol.js' */

/** @typedef {{ timeoutMs?: number, resolve(value: unknown): void, reject(error: Error): void }} Waiter */
/**
 * @typedef {object} Call
 * @property {string} name
 * @property {Uint8Array<ArrayBuffer>} message
 * @property {Shape} [replyShape]
 * @property {Waiter} [waiter] A one-way call has none.
 */

/** @type {Record<number, Outcome>} */
const OUTCOMES = { [WireOutcome.RAN]: 'ran', [WireOutcome.NOT_RUN]: 'not_run' };
/** A call that a crash has lost is never answered, so the numbers of those that timed out would pile up. */
const TIMED_OUT_MAX = 1000;

/** The calls to one part: their numbers, those to send again after a resume, and who waits for a reply. */
export class Calls {
  /** @type {Call[]} The newest calls, which the part is not known to have run. */
  unconfirmed = [];
  #lastNumber = 0;
  /** No socket has been given a call with a higher number, so such a call cannot have run. */
  #lastWritten = 0;
  /** @type {Map<number, { waiter: Waiter, replyShape?: Shape, deadline: Deadline }>} */
  #pending = new Map();
  /** @type {Set<number>} Oldest first. Kept so that a late refusal is not taken for that of a one-way call. */
  #timedOut = new Set();

  get nextNumber() {
    return this.#lastNumber + 1;
  }

  /** @param {Call} call It has `nextNumber`. @param {boolean} connected Whether it goes to a socket now. */
  begin(call, connected) {
    const { name, waiter, replyShape } = call;
    const number = ++this.#lastNumber;
    this.unconfirmed.push(call);
    if (connected) this.#lastWritten = number;
    if (!waiter) return;

    const deadline = new Deadline(waiter.timeoutMs, connected, (timeoutMs) => {
      this.#timeOut(number);
      waiter.reject(new Refusal('timeout', `${name} was not answered within ${timeoutMs} ms`, { outcome: 'unknown' }));
    });
    this.#pending.set(number, { waiter, replyShape, deadline });
  }

  interrupt() {
    for (const { deadline } of this.#pending.values()) deadline.interrupt();
  }

  /** @returns {Uint8Array<ArrayBuffer>[]} The messages to send on the new connection. */
  resume() {
    for (const { deadline } of this.#pending.values()) deadline.resume();
    this.#lastWritten = this.#lastNumber;
    return this.unconfirmed.map(({ message }) => message);
  }

  /**
   * @param {number} lastCall The last that the part has run. After a crash it may be lower than before.
   * @returns {number} How many calls are newly confirmed.
   */
  confirm(lastCall) {
    const remaining = this.#lastNumber - lastCall;
    return this.unconfirmed.splice(0, this.unconfirmed.length - remaining).length;
  }

  /** @param {Reply} reply @returns {Refusal | undefined} The refusal of a call that asked for no reply. */
  settle({ number, value, refusal }) {
    if (this.#timedOut.delete(number)) return undefined;
    const error = refusal && toRefusal(refusal);
    const pending = this.#pending.get(number);
    if (!pending) return error;

    // The call stays pending until its reply is decoded, so that a bad reply fails it with the session.
    if (error) pending.waiter.reject(error);
    else pending.waiter.resolve(decodeValue(value, pending.replyShape));
    pending.deadline.cancel();
    this.#pending.delete(number);
    return undefined;
  }

  /**
   * Fails all calls that wait for a reply, and numbers from 1 again.
   * @param {(outcome: Outcome) => Error} errorFor
   * @returns {Call[]} The calls that were unconfirmed.
   */
  abandon(errorFor) {
    for (const [number, { waiter, deadline }] of this.#pending) {
      deadline.cancel();
      waiter.reject(errorFor(number > this.#lastWritten ? 'not_run' : 'unknown'));
    }
    this.#pending.clear();
    this.#timedOut.clear();
    this.#lastNumber = 0;
    this.#lastWritten = 0;
    return this.unconfirmed.splice(0);
  }

  /** @param {number} number */
  #timeOut(number) {
    this.#pending.delete(number);
    this.#timedOut.add(number);
    if (this.#timedOut.size > TIMED_OUT_MAX) {
      const [oldest] = this.#timedOut;
      this.#timedOut.delete(oldest);
    }
  }
}

/** @param {WireRefusal} refused */
function toRefusal({ code, reason, outcome, cause, detail }) {
  return new Refusal(code, reason, {
    outcome: OUTCOMES[outcome] ?? 'unknown',
    cause: cause || undefined,
    detail: detail.length > 0 ? decodeValue(detail) : undefined,
  });
}
