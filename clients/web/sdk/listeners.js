/** Callbacks by name. */
export class Listeners {
  /** @type {Map<string, Set<Function>>} */
  #byName = new Map();

  /** @param {string} name @param {Function} listener @returns {() => void} Removes the listener. */
  add(name, listener) {
    const listeners = this.#byName.get(name) ?? new Set();
    this.#byName.set(name, listeners.add(listener));
    return () => void listeners.delete(listener);
  }

  /** @param {string} name */
  has(name) {
    return Boolean(this.#byName.get(name)?.size);
  }

  /** @param {string} name @param {unknown[]} args */
  emit(name, args) {
    for (const listener of [...(this.#byName.get(name) ?? [])]) {
      try {
        listener(...args);
      } catch (error) {
        // A bug in the game shows as an uncaught error, and costs neither the frame nor the connection.
        queueMicrotask(() => {
          throw error;
        });
      }
    }
  }
}
