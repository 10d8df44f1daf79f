/**
 * What became of a call that failed. `ran`: its handler ran, and refused or passed on a refusal. `not_run`: it never
 * ran, or was wholly undone, so it is safe to make again. `unknown`: it may have run, or may yet.
 * @typedef {'ran' | 'not_run' | 'unknown'} Outcome
 */

/** A call was refused: by the game, by the engine, or by this SDK. */
export class Refusal extends Error {
  /**
   * @param {string} code For programs.
   * @param {string} reason For people.
   * @param {{ outcome?: Outcome, cause?: string, detail?: unknown }} [options] `cause` names the game's type for this
   *   refusal, if it has one, and `detail` is the value of that type.
   */
  constructor(code, reason, { outcome = 'unknown', cause, detail } = {}) {
    super(`${code}: ${reason}`);
    this.name = 'Refusal';
    this.code = code;
    this.reason = reason;
    /** @type {Outcome} */
    this.outcome = outcome;
    this.cause = cause;
    this.detail = detail;
  }
}

/** The session ended, or its connection did. */
export class Closed extends Error {
  /**
   * @param {string} code For programs.
   * @param {string} reason For people.
   * @param {{ outcome?: Outcome, cause?: unknown }} [options]
   */
  constructor(code, reason, options = {}) {
    super(`${code}: ${reason}`, options);
    this.name = 'Closed';
    this.code = code;
    this.reason = reason;
    /** @type {Outcome} Of the call that failed with this error. It is `unknown` where no call did. */
    this.outcome = options.outcome ?? 'unknown';
  }
}

/**
 * The SDK's own refusal of a call that it has not sent.
 * @param {string} code
 * @param {string} reason
 */
export function notSent(code, reason) {
  return new Refusal(code, reason, { outcome: 'not_run' });
}
