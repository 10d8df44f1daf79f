import { Limit } from './protocol.js';

/** The size of the bucket. The gate's burst counts all messages, so some of it is left for the hello and the pings. */
const BURST_MAX = Limit.CALLS_BURST - 100;

/**
 * A token bucket that keeps a client's calls within the gate's rate, beyond which the gate would end the session.
 *
 * The network may hold a call back, so that it reaches the gate together with later ones. A call is therefore charged
 * only when it is confirmed, by which time the gate has counted it. Until then it keeps a token reserved.
 */
export class RateLimit {
  #gapMicros;
  /** When the bucket will be full again. */
  #paidUntilMicros = -Infinity;

  /** @param {number} perSecond As in the `Welcome`. */
  constructor(perSecond = 0) {
    // One message a second is a ping.
    const callsPerSecond = Math.max((perSecond || Limit.DEFAULT_CALLS_PER_SECOND) - 1, 0.1);
    this.#gapMicros = Math.ceil(1e6 / callsPerSecond);
  }

  /** @param {number} count How many calls have been confirmed or abandoned. @param {number} nowMicros */
  charge(count, nowMicros) {
    this.#paidUntilMicros = Math.max(this.#paidUntilMicros, nowMicros) + this.#gapMicros * count;
  }

  /** @param {number} unconfirmed How many earlier calls have not been charged yet. @param {number} nowMicros */
  allowsCall(unconfirmed, nowMicros) {
    const owedMicros = Math.max(this.#paidUntilMicros - nowMicros, 0);
    return owedMicros + this.#gapMicros * (unconfirmed + 1) <= this.#gapMicros * BURST_MAX;
  }
}
