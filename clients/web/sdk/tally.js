import { toHex } from './bytes.js';
import { Part } from './protocol.js';

/** @import { Ack, Frame } from './protocol.js' */

/** Counts the events of each series of frames, so that those which a resume brings again are taken only once. */
export class Tally {
  /**
   * By part, or by the id of a watched entity. `next` is 0 until a reset numbers the events, and in a session that
   * cannot resume it stays so.
   * @type {Map<number | string, Ack & { next: number }>}
   */
  #series = new Map();

  /** @param {Frame} frame @returns {Frame['events']} Those that the client has not had yet. */
  take({ part, entity, reset, firstEvent, leaves, enters, events }) {
    const key = part === Part.WATCHED ? toHex(entity) : part;
    // A copy, or the id would keep its whole message alive.
    const series = this.#series.get(key) ?? { part, entity: entity.slice(), event: 0, next: 0 };
    const ends = part === Part.WATCHED && (reset || leaves.includes(0)) && !enters.some(({ shortId }) => shortId === 0);
    if (ends) this.#series.delete(key);
    else this.#series.set(key, series);

    const first = reset ? firstEvent : series.next;
    if (first === 0) return events;
    const fresh = events.filter((_, index) => first + index > series.event);
    series.next = first + events.length;
    if (fresh.length > 0) series.event = series.next - 1;
    return fresh;
  }

  handOver() {
    for (const part of [Part.CELL, Part.AVATAR]) this.#series.delete(part);
  }

  /** @param {ReadonlyMap<string, unknown>} watched A watch that a resume has not brought back may never return. */
  acks(watched) {
    return [...this.#series]
      .filter(([key, { event }]) => event > 0 && (typeof key === 'number' || watched.has(key)))
      .map(([, { part, entity, event }]) => ({ part, entity, event }));
  }
}
