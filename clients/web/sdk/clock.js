const SAMPLES_MAX = 8;

/** Tells the server's time from this client's monotonic clock. */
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
    // The shortest trip had the least room to be longer one way than the other.
    const best = this.#samples.reduce((a, b) => (a.roundTripMicros < b.roundTripMicros ? a : b));
    this.offsetMicros = best.offsetMicros;
  }
}

export const nowMicros = () => Math.round(performance.now() * 1000);
