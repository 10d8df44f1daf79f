const DEFAULT_TIMEOUT_MS = 30_000;
/** `setTimeout` fires at once for a longer delay, so a longer timeout is treated as none. */
const DELAY_MS_MAX = 2 ** 31 - 1;

/**
 * The timeout of one call. An explicit timeout starts with the call, and never pauses. The default one stops during an
 * outage and restarts at the resume, so that the outage does not fail a call that the resume will deliver.
 */
export class Deadline {
  #isDefault;
  #timeoutMs;
  #expire;
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  #timer;

  /**
   * @param {number | undefined} timeoutMs
   * @param {boolean} connected
   * @param {(timeoutMs: number) => void} expire
   */
  constructor(timeoutMs, connected, expire) {
    this.#isDefault = timeoutMs === undefined;
    this.#timeoutMs = timeoutMs ?? DEFAULT_TIMEOUT_MS;
    this.#expire = expire;
    if (connected || !this.#isDefault) this.#start();
  }

  interrupt() {
    if (this.#isDefault) this.cancel();
  }

  resume() {
    if (this.#isDefault) this.#start();
  }

  cancel() {
    clearTimeout(this.#timer);
  }

  #start() {
    if (this.#timeoutMs > DELAY_MS_MAX) return;
    this.#timer = setTimeout(() => this.#expire(this.#timeoutMs), this.#timeoutMs);
  }
}
