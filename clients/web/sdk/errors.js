/** A call was refused, by the game or by the engine. */
export class Refusal extends Error {
  /**
   * @param {string} code For programs.
   * @param {string} reason For people.
   * @param {string} [cause] The name of the game's type for this refusal, if it has one.
   * @param {unknown} [detail] Its value of that type.
   */
  constructor(code, reason, cause, detail) {
    super(`${code}: ${reason}`);
    this.name = 'Refusal';
    this.code = code;
    this.reason = reason;
    this.cause = cause;
    this.detail = detail;
  }
}

/** The session ended, or its connection did. A call that fails with this may or may not have run. */
export class Closed extends Error {
  /**
   * @param {string} code For programs.
   * @param {string} reason For people.
   * @param {{ cause: unknown }} [options]
   */
  constructor(code, reason, options) {
    super(`${code}: ${reason}`, options);
    this.name = 'Closed';
    this.code = code;
    this.reason = reason;
  }
}
