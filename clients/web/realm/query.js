import { asSentence } from './dom.js';

/** @import { Session } from './session.js' */

const REFRESH_MS = 5000;

/**
 * The answer to a call that only reads, such as a page of auctions. The server does not push changes to such an answer,
 * so the query asks again every few seconds while it is on screen.
 * @template Reply
 */
export class Query {
  /** @type {Reply | undefined} Undefined while the first answer is awaited, and after a failure. */
  reply;
  /** What to show while there is no reply. */
  status = 'Loading…';
  #call;
  #onChange;
  #argsKey = '';
  #dueMs = 0;
  /** Counts the calls, so that an answer that a later call has overtaken is dropped. */
  #serial = 0;

  /** @param {string} call @param {() => void} onChange */
  constructor(call, onChange) {
    this.#call = call;
    this.#onChange = onChange;
  }

  /**
   * Call this in each frame in which the answer is on screen.
   * @param {Session} session
   * @param {Record<string, unknown>} args
   */
  poll(session, args) {
    const argsKey = keyOf(args);
    if (argsKey !== this.#argsKey) this.clear();
    this.#argsKey = argsKey;
    if (performance.now() >= this.#dueMs) this.#ask(session, args);
  }

  /** Makes the next `poll` ask again. The old answer stays until the new one comes. */
  expire() {
    this.#dueMs = 0;
  }

  /** Forgets the answer, and any that is on its way. */
  clear() {
    this.#serial += 1;
    this.expire();
    this.#show(undefined, 'Loading…');
  }

  /** @param {Session} session @param {Record<string, unknown>} args */
  async #ask(session, args) {
    const serial = ++this.#serial;
    this.#dueMs = Infinity;
    const { reply, failure } = await session.attempt(this.#call, args);
    if (serial !== this.#serial) return;

    // If the query expired during the call, this answer may be out of date already.
    if (this.#dueMs === Infinity) this.#dueMs = performance.now() + REFRESH_MS;
    if (!failure) this.#show(/** @type {Reply} */ (reply), '');
    else if (failure.outcome === 'unknown') this.#show(undefined, 'No answer came. Trying again…');
    else this.#show(undefined, asSentence(failure.reason));
  }

  /** @param {Reply | undefined} reply @param {string} status */
  #show(reply, status) {
    // Rebuilding a list for nothing would lose a click whose press and release fall either side of it.
    if (status === this.status && keyOf(reply) === keyOf(this.reply)) return;
    this.reply = reply;
    this.status = status;
    this.#onChange();
  }
}

/** @param {unknown} value */
function keyOf(value) {
  return JSON.stringify(value, (_, inner) => (typeof inner === 'bigint' ? String(inner) : inner));
}
