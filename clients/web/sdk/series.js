/** @import { PartState } from './entity.js' */
/** @import { Frame, Schema } from './protocol.js' */

/** The short id of a series' source: the entity that its frames come from. */
export const SOURCE_SHORT_ID = 0;

/** @param {Frame} frame @returns The `Enter` of the series' source, if this frame has it. */
export function sourceOf(frame) {
  return frame.enters.find(({ shortId }) => shortId === SOURCE_SHORT_ID);
}

/** What the frames from one part of one entity have shown. Each series has its own schema and its own short ids. */
export class Series {
  /** @type {Schema | undefined} */
  schema;
  /** @type {Map<number, PartState>} */
  byShortId = new Map();

  /** The entity that the frames come from, once one of them has shown it. */
  get source() {
    return this.byShortId.get(SOURCE_SHORT_ID)?.entity;
  }

  /** The state of each entity that the series shows. */
  get states() {
    return [...this.byShortId.values()];
  }

  /** @param {number} shortId */
  get(shortId) {
    const state = this.byShortId.get(shortId);
    if (!state) throw new RangeError(`short id ${shortId} is not in view`);
    return state;
  }

  /** @param {number} shortId */
  remove(shortId) {
    const state = this.get(shortId);
    this.byShortId.delete(shortId);
    return state;
  }

  /** @param {string} name Of a call that the source's kind may have. */
  exposedCall(name) {
    return this.byShortId.get(SOURCE_SHORT_ID)?.kind.calls.find((call) => call.name === name);
  }
}
