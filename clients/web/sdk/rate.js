// Paces calls with a token bucket, because a gate ends the session of a client that exceeds its rate.
//
// | State of a call        | Its token                                   |
// |------------------------|---------------------------------------------|
// | unconfirmed            | Is reserved, and does not refill            |
// | confirmed or abandoned | Is spent, and refills at the gate's rate    |
//
// A token is not spent when its call is sent, because the network may delay that call until it reaches the gate
// together with later ones. Once the call is confirmed, the gate has certainly counted it.
//
// Invariant: reserved tokens, and spent ones that have not refilled, add up to at most `BURST_MAX`.
import { Limit } from './protocol.js';

/** The size of the bucket. The gate's burst counts all messages, so some of it is left for the hello and the pings. */
const BURST_MAX = Limit.CALLS_BURST - 100;

export class RateLimit {
  /** How long one token takes to refill. */
  #microsPerToken;
  /** When all spent tokens will have refilled. */
  #refilledAtMicros = -Infinity;

  /** @param {number} perSecond `Welcome.calls_per_second`, in which 0 stands for the default. */
  constructor(perSecond = 0) {
    // The gate's rate counts pings too, and those take one message a second.
    const callsPerSecond = Math.max((perSecond || Limit.DEFAULT_CALLS_PER_SECOND) - 1, 0.1);
    this.#microsPerToken = Math.ceil(1e6 / callsPerSecond);
  }

  /** @param {number} count How many calls have been confirmed or abandoned. @param {number} nowMicros */
  charge(count, nowMicros) {
    this.#refilledAtMicros = Math.max(this.#refilledAtMicros, nowMicros) + this.#microsPerToken * count;
  }

  /** @param {number} unconfirmed How many earlier calls have not been charged yet. @param {number} nowMicros */
  allowsCall(unconfirmed, nowMicros) {
    const refillMicros = Math.max(this.#refilledAtMicros - nowMicros, 0);
    return refillMicros + this.#microsPerToken * (unconfirmed + 1) <= this.#microsPerToken * BURST_MAX;
  }
}
