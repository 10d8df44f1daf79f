// The calls to one part. calls.js lists the states of a call, and the invariants.
import { Deadline } from './deadline.js';
import { Refusal } from './errors.js';
import { Outcome as WireOutcome } from './protocol.js';
import { decodeValue } from './values.js';

/** @import { Outcome } from './errors.js' */
/** @import { Refusal as WireRefusal, Reply, Shape } from './protocol.js' */

/**
 * The caller who waits for a reply.
 * @typedef {{ timeoutMs?: number, resolve(value: unknown): void, reject(error: Error): void }} Waiter
 */
/**
 * @typedef {object} OutgoingCall
 * @property {string} name
 * @property {Uint8Array<ArrayBuffer>} message
 * @property {Shape} [replyShape]
 * @property {Waiter} [waiter] A one-way call has none.
 */

/** @type {Record<number, Outcome>} */
const OUTCOMES = { [WireOutcome.RAN]: 'ran', [WireOutcome.NOT_RUN]: 'not_run' };
/** Bounds `#timedOut`. A number leaves that set when its reply comes, and a call lost in a crash never gets one. */
const TIMED_OUT_MAX = 1000;

export class PartCalls {
  /** @type {OutgoingCall[]} The calls that the part is not known to have run, oldest first. */
  unconfirmed = [];
  #lastNumber = 0;
  /** The number of the last call that was given to a socket. No later call can have run. */
  #lastWritten = 0;
  /** @type {Map<number, { waiter: Waiter, replyShape?: Shape, deadline: Deadline }>} Calls that await a reply. */
  #pending = new Map();
  /** @type {Set<number>} The calls that timed out, oldest first. Their late refusals must not be reported again. */
  #timedOut = new Set();

  get nextNumber() {
    return this.#lastNumber + 1;
  }

  /**
   * @param {OutgoingCall} call Its message must carry `nextNumber`.
   * @param {boolean} connected Whether the call goes to a socket now.
   */
  begin(call, connected) {
    const { name, waiter, replyShape } = call;
    const number = this.nextNumber;
    this.#lastNumber = number;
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
   * @param {number} lastCall The number of the last call that the part has run. After a crash it may fall.
   * @returns {number} How many calls are newly confirmed.
   */
  confirm(lastCall) {
    const stillUnconfirmed = this.#lastNumber - lastCall;
    const confirmed = this.unconfirmed.splice(0, this.unconfirmed.length - stillUnconfirmed);
    return confirmed.length;
  }

  /** @param {Reply} reply @returns {Refusal | undefined} The refusal of a call that asked for no reply. */
  settle({ number, value, refusal }) {
    if (this.#timedOut.delete(number)) return undefined;

    const error = refusal ? toRefusal(refusal) : undefined;
    const pending = this.#pending.get(number);
    if (!pending) return error;

    // Decoding a bad reply throws, which ends the session. The call must still be pending then, so that it fails too.
    if (error) pending.waiter.reject(error);
    else pending.waiter.resolve(decodeValue(value, pending.replyShape));

    pending.deadline.cancel();
    this.#pending.delete(number);
    return undefined;
  }

  /**
   * Fails all calls that wait for a reply, and numbers from 1 again.
   * @param {(outcome: Outcome) => Error} errorFor
   * @returns {OutgoingCall[]} The calls that were unconfirmed.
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
