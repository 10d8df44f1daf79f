/** @import { Values } from './edits.js' */
/** @import { FieldName, FieldValue, Game } from './game.js' */
/** @import { Position, Track } from './interpolation.js' */
/** @import { Kind } from './protocol.js' */

/**
 * An entity as this client sees it. One that it sees no more keeps its last values.
 * @template {Game} [G=Game]
 * @typedef {object} Replica
 * @property {string} id 32 hex digits.
 * @property {G['kinds']} kind
 * @property {<C extends keyof G['components'] & string, F extends FieldName<G['components'][C]>>(
 *   component: C, field: F) => FieldValue<G['components'][C], F> | undefined} get
 *   Undefined if this client does not see the field.
 * @property {Position | undefined} position The newest that the server has sent. Undefined outside a space.
 * @property {(nowMs: number) => Position | undefined} positionAt For drawing, at a time from `performance.now()`.
 */
/**
 * What one series of frames has told of one entity.
 * @typedef {{ entity: Entity, kind: Kind, values: Values, track?: Track }} Sighting
 */

/** An entity may be in several series at once, as the player is, and is one replica all the same. */
export class Entity {
  /** @type {Sighting[]} */
  sightings = [];

  /** @param {string} id @param {string} kind */
  constructor(id, kind) {
    this.id = id;
    this.kind = kind;
  }

  /** @param {string} component @param {string} field */
  get(component, field) {
    for (const { kind, values } of this.sightings) {
      const known = kind.fields.find((candidate) => candidate.name === field && candidate.component === component);
      if (known && values.has(known)) return values.get(known);
    }
    return undefined;
  }

  get position() {
    return this.#track?.newest;
  }

  /** @param {number} nowMs */
  positionAt(nowMs) {
    return this.#track?.at(nowMs);
  }

  get #track() {
    return this.sightings.find(({ track }) => track)?.track;
  }
}
