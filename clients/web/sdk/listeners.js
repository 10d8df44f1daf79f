/** Callbacks by name. */
export class Listeners {
  /** @type {Map<string, Set<Function>>} */
  #byName = new Map();

  /** @param {string} name @param {Function} listener @returns {() => void} Removes the listener. */
  add(name, listener) {
    const listeners = this.#byName.get(name) ?? new Set();
    listeners.add(listener);
    this.#byName.set(name, listeners);

    return () => {
      listeners.delete(listener);
    };
  }

  /** @param {string} name */
  has(name) {
    return Boolean(this.#byName.get(name)?.size);
  }

  /** @param {string} name @param {unknown[]} args */
  emit(name, args) {
    // The set is copied, because a listener may add or remove listeners.
    const listeners = [...(this.#byName.get(name) ?? [])];
    for (const listener of listeners) {
      try {
        listener(...args);
      } catch (error) {
        // Thrown later, as an uncaught error, so that a bug in a listener aborts neither the frame nor the connection.
        queueMicrotask(() => {
          throw error;
        });
      }
    }
  }
}
