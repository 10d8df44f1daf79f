// Delivers each event, which is a reply or a call from the server, exactly once across resumes.
//
// The server numbers the events of each series of frames, and keeps them until a ping acknowledges them. After a resume
// it sends the unacknowledged ones again, and the client may have had some of those.
//
// | State of a series | Known by          | Its events                                                |
// |-------------------|-------------------|-----------------------------------------------------------|
// | unnumbered        | `nextNumber` is 0 | Are all delivered. A session that cannot resume stays so  |
// | numbered          | `nextNumber` > 0  | Are delivered if their number is above `lastDelivered`    |
//
// A frame with `reset` sets `nextNumber`, perhaps to a lower one. `lastDelivered` never falls, and outlasts a resume.
// Both are forgotten when the series ends: at a handover for the cell and avatar parts, and at the end of a watch.
import { toHex } from './bytes.js';
import { Part } from './protocol.js';
import { SOURCE_SHORT_ID, sourceOf } from './series.js';

/** @import { Ack, Event, Frame } from './protocol.js' */

/** @typedef {{ part: number, entity: Uint8Array, nextNumber: number, lastDelivered: number }} Sequence */

export class EventDeduplicator {
  /** @type {Map<number | string, Sequence>} By part, or by the id of a watched entity. */
  #sequences = new Map();

  /** @param {Frame} frame @returns {Event[]} The frame's events that the client has not had yet. */
  takeNew(frame) {
    const { part, entity, events } = frame;
    const key = part === Part.WATCHED ? toHex(entity) : part;
    // The id is copied, because a view of it would keep the whole message in memory.
    const sequence = this.#sequences.get(key) ?? { part, entity: entity.slice(), nextNumber: 0, lastDelivered: 0 };
    if (endsWatch(frame)) this.#sequences.delete(key);
    else this.#sequences.set(key, sequence);

    const firstNumber = frame.reset ? frame.firstEvent : sequence.nextNumber;
    if (firstNumber === 0) return events;

    const newEvents = events.filter((_, index) => firstNumber + index > sequence.lastDelivered);
    sequence.nextNumber = firstNumber + events.length;
    if (newEvents.length > 0) sequence.lastDelivered = sequence.nextNumber - 1;
    return newEvents;
  }

  handOver() {
    this.#sequences.delete(Part.CELL);
    this.#sequences.delete(Part.AVATAR);
  }

  /**
   * @param {ReadonlyMap<string, unknown>} watched The entities that are watched now. Any other watch is left out: a
   *   resume has not brought it back, and it may have ended for good.
   * @returns {Ack[]}
   */
  acks(watched) {
    const acks = [];
    for (const [key, { part, entity, lastDelivered }] of this.#sequences) {
      const isLive = typeof key === 'number' || watched.has(key);
      if (isLive && lastDelivered > 0) acks.push({ part, entity, event: lastDelivered });
    }
    return acks;
  }
}

/** @param {Frame} frame */
function endsWatch(frame) {
  if (frame.part !== Part.WATCHED) return false;

  const sourceLeaves = frame.reset || frame.leaves.includes(SOURCE_SHORT_ID);
  return sourceLeaves && !sourceOf(frame);
}
