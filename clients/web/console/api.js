/** Longer than the server's deadlines (5 s for each query, 60 s for a move), so that its own error arrives first. */
const READ_MS_MAX = 12_000;
const CHANGE_MS_MAX = 75_000;

export class ApiError extends Error {
  /** @param {number} status 0 if no answer came. @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }

  /** Whether the server may have made the change in spite of this error. */
  get isInDoubt() {
    return this.status === 0 || this.status >= 500;
  }
}

export class Api {
  #token;
  #onRefused;

  /** @param {string} token @param {(error: ApiError) => void} onRefused The token is not, or no longer, valid. */
  constructor(token, onRefused) {
    this.#token = token;
    this.#onRefused = onRefused;
  }

  /** @param {string} path @param {AbortSignal} signal */
  get(path, signal) {
    return this.#request(path, { signal: AbortSignal.any([signal, AbortSignal.timeout(READ_MS_MAX)]) });
  }

  /** @param {string} path @param {object | string} body A string is JSON. @param {Record<string, string>} headers */
  post(path, body, headers = {}) {
    return this.#request(path, {
      method: 'POST',
      body: typeof body === 'string' ? body : JSON.stringify(body),
      headers: { 'Content-Type': 'application/json', ...headers },
      signal: AbortSignal.timeout(CHANGE_MS_MAX),
    });
  }

  /** @param {string} path @param {RequestInit} options @returns {Promise<any>} */
  async #request(path, options) {
    const headers = { ...options.headers, Authorization: `Bearer ${this.#token}` };
    const response = await fetch(`v1/${path}`, { ...options, headers, cache: 'no-store' }).catch(() => undefined);
    const answer = await response?.json().catch(() => undefined);
    if (response?.ok && answer !== undefined) return answer;

    // Every error from the API has a JSON reason. Any other response is from a proxy on the way.
    if (!response || typeof answer?.error !== 'string') {
      const hint = response && !response.ok ? ` (a proxy says ${response.status})` : '';
      throw new ApiError(0, `the pod cannot be reached${hint}`);
    }

    const error = new ApiError(response.status, answer.error);
    if (response.status === 401) this.#onRefused(error);
    throw error;
  }
}
