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
    return this.send(path, jsonPost(body, headers));
  }

  /** Sends a request that may take as long as a change does. @param {string} path @param {RequestInit} options */
  send(path, options) {
    return this.#request(path, { ...options, signal: AbortSignal.timeout(CHANGE_MS_MAX) });
  }

  /**
   * Starts a request whose answer is JSON lines, and resolves once the server has accepted it.
   * @param {string} path @param {object} body @param {AbortSignal} signal
   */
  async stream(path, body, signal) {
    return jsonLines(await this.#fetch(path, { ...jsonPost(body), signal }));
  }

  /** @param {string} path @param {RequestInit} options @returns {Promise<any>} */
  async #request(path, options) {
    const response = await this.#fetch(path, options);
    return response.json().catch(() => Promise.reject(unreachable()));
  }

  /** @param {string} path @param {RequestInit} options */
  async #fetch(path, options) {
    const headers = { ...options.headers, Authorization: `Bearer ${this.#token}` };
    // The URL is relative, so that the console works under a proxy's path prefix.
    const response = await fetch(`v1/${path}`, { ...options, headers, cache: 'no-store' }).catch(() => undefined);
    if (!response) throw unreachable();
    if (response.ok) return response;

    // Every error from the API has a JSON reason. Any other response is from a proxy on the way.
    const answer = await response.json().catch(() => undefined);
    if (typeof answer?.error !== 'string') throw unreachable(` (a proxy says ${response.status})`);

    const error = new ApiError(response.status, answer.error);
    if (response.status === 401) this.#onRefused(error);
    throw error;
  }
}

const unreachable = (hint = '') => new ApiError(0, `the pod cannot be reached${hint}`);

/** @param {object | string} body @param {Record<string, string>} headers */
const jsonPost = (body, headers = {}) => ({
  method: 'POST',
  body: typeof body === 'string' ? body : JSON.stringify(body),
  headers: { 'Content-Type': 'application/json', ...headers },
});

/** Throws if the stream breaks, or ends with an `{error}` line. @param {Response} response */
async function* jsonLines(response) {
  if (!response.body) return;
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = '';
  for (;;) {
    const { done, value } = await reader.read().catch(() => Promise.reject(new ApiError(0, 'the connection was lost')));
    if (done) return;

    const lines = (unfinished + value).split('\n');
    unfinished = lines.pop() ?? '';
    for (const line of lines) {
      const item = JSON.parse(line);
      if (typeof item.error === 'string') throw new Error(item.error);
      yield item;
    }
  }
}
