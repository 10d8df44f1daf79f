/** @import { Values } from './edits.js' */
/** @import { FieldName, FieldValue, Game } from './game.js' */
/** @import { Position, Track } from './interpolation.js' */
/** @import { Kind } from './protocol.js' */

/**
 * An entity as this client sees it. After the client stops seeing the entity, the replica keeps its last values.
 * @template {Game} [G=Game]
 * @typedef {object} Replica
 * @property {string} id 32 hex digits.
 * @property {G['kinds']} kind
 * @property {<C extends keyof G['components'] & string, F extends FieldName<G['components'][C]>>(
 *   component: C, field: F) => FieldValue<G['components'][C], F> | undefined} get
 *   Undefined if this client does not see the field.
 * @property {Position | undefined} position The newest that the server has sent. Undefined outside a space.
 * @property {(nowMs: number) => Position | undefined} positionAt For drawing, at a time from `performance.now()`.
 *   The first call in a synchronous run of game code sets the time for all entities and calls in that run.
 */
/**
 * One part of an entity, as one series of frames shows it. `kind` is from the schema of that series.
 * @typedef {{ entity: Entity, kind: Kind, values: Values, track?: Track }} PartState
 */

/** Implements `Replica`. It joins the parts of an entity that several series show, such as the player's two. */
export class Entity {
  /** @type {PartState[]} */
  parts = [];

  /** @param {string} id @param {string} kind */
  constructor(id, kind) {
    this.id = id;
    this.kind = kind;
  }

  /** @param {string} component @param {string} field */
  get(component, field) {
    for (const { kind, values } of this.parts) {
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
    return this.parts.find(({ track }) => track)?.track;
  }
}
