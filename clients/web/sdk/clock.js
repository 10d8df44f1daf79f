const SAMPLES_MAX = 8;

/** Estimates how far the server's clock is ahead of this client's monotonic one, from the last few pongs. */
export class Clock {
  /** @type {number | undefined} The server's clock minus the client's. */
  offsetMicros;
  /** @type {{ roundTripMicros: number, offsetMicros: number }[]} */
  #samples = [];

  /** @param {number} serverMicros @param {number} receivedMicros */
  welcome(serverMicros, receivedMicros) {
    if (this.#samples.length === 0) this.offsetMicros = serverMicros - receivedMicros;
  }

  /** @param {number} serverMicros @param {number} sentMicros @param {number} receivedMicros */
  pong(serverMicros, sentMicros, receivedMicros) {
    const roundTripMicros = Math.max(0, receivedMicros - sentMicros);
    const offsetMicros = serverMicros + roundTripMicros / 2 - receivedMicros;
    this.#samples = [...this.#samples, { roundTripMicros, offsetMicros }].slice(-SAMPLES_MAX);

    // The estimate assumes that both ways took equally long. Its error is at most half the round trip, so the
    // shortest round trip gives the best estimate.
    const best = this.#samples.reduce((a, b) => (a.roundTripMicros < b.roundTripMicros ? a : b));
    this.offsetMicros = best.offsetMicros;
  }
}

export const nowMicros = () => Math.round(performance.now() * 1000);
