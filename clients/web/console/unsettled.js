// The idempotency keys of admin calls whose outcome is not known. A call that is sent again with its key runs once.
//
// A key is in `localStorage` from before its call is sent until an answer comes, so that it outlasts the tab. Each has
// an item of its own, so that two tabs never overwrite each other's. The tab that used a key also keeps it in memory,
// since it goes on offering to send the call again after another tab has got the answer and removed the item.

/** @typedef {{ key: string, sentMs: number }} Attempt `sentMs` is when the key was first used. */

const PREFIX = 'cellmesh.unsettled.';
/** Beyond this, new keys are not stored. Old ones are never evicted, since their calls were declared safe to repeat. */
const STORED_MAX = 100;
/** A day less than the server remembers a key. */
export const KEPT_DAYS = 29;
const KEPT_MS = KEPT_DAYS * 86_400_000;

export class UnsettledCalls {
  /** @type {Map<string, Attempt>} By the name of the stored item. */
  #inMemory = new Map();
  #operator;

  /** @param {string} operator The token's name. The server keeps each name's keys apart. */
  constructor(operator) {
    this.#operator = operator;
  }

  /** @param {string} call The same text for any two calls that are the same. */
  find(call) {
    const item = this.#itemName(call);
    const own = this.#inMemory.get(item);
    return own && isFresh(own) ? own : load(item);
  }

  /**
   * Gives the attempt to send a call with: the unsettled one, or else a new one.
   * @param {string} call
   */
  begin(call) {
    const item = this.#itemName(call);
    const attempt = this.find(call) ?? { key: randomKey(), sentMs: Date.now() };
    this.#inMemory.set(item, attempt);
    if (!load(item)) store(item, attempt);
    return attempt;
  }

  /** Whether the attempt would outlast this tab. @param {string} call @param {Attempt} attempt */
  isStored(call, attempt) {
    return load(this.#itemName(call))?.key === attempt.key;
  }

  /** @param {string} call @param {Attempt} attempt */
  settle(call, attempt) {
    const item = this.#itemName(call);
    this.#inMemory.delete(item);
    if (this.isStored(call, attempt)) localStorage.removeItem(item);
  }

  /** @param {string} call */
  #itemName(call) {
    return `${PREFIX}${this.#operator} ${call}`;
  }
}

/** `crypto.randomUUID` is missing from pages that come over plain HTTP. */
function randomKey() {
  return crypto.getRandomValues(new Uint32Array(4)).join('-');
}

/** @param {Attempt} attempt */
function isFresh(attempt) {
  return Date.now() - attempt.sentMs < KEPT_MS;
}

/** @param {string} item @returns {Attempt | undefined} */
function load(item) {
  try {
    const attempt = JSON.parse(localStorage.getItem(item) ?? 'null');
    return typeof attempt?.key === 'string' && isFresh(attempt) ? attempt : undefined;
  } catch {
    // The browser forbids storage, or the item is damaged.
    return undefined;
  }
}

/** @param {string} item @param {Attempt} attempt */
function store(item, attempt) {
  try {
    let stored = 0;
    for (const name of Object.keys(localStorage)) {
      if (!name.startsWith(PREFIX)) continue;
      if (load(name)) stored += 1;
      else localStorage.removeItem(name);
    }
    if (stored < STORED_MAX) localStorage.setItem(item, JSON.stringify(attempt));
  } catch {
    // The storage is forbidden or full. `isStored` tells the caller.
  }
}
