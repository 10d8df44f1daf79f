import { toHex } from './bytes.js';
import { Timeline, Track } from './interpolation.js';
import { PART_BASE, PART_CELL, decodeMoves } from './messages.js';
import { unpackRecord } from './msgpack.js';

/** @import { Position } from './interpolation.js' */
/** @import { Enter, Frame, Kind, Schema, Space } from './messages.js' */

/**
 * An entity in view. One that has left keeps its last values.
 * @typedef {object} Replica
 * @property {string} id 32 hex digits.
 * @property {string} kind
 * @property {(component: string, field: string) => unknown} get Undefined if this client does not see the field.
 * @property {Position | undefined} position The newest that the server has sent. Undefined outside a space.
 * @property {(nowMs: number) => Position | undefined} positionAt For drawing, at a time from `performance.now()`.
 */
/**
 * @typedef {['space', Space | undefined] | ['enter' | 'leave', Replica]
 *   | ['change', Replica, string, string, unknown]} Notice
 */
/**
 * What one part has told of one entity.
 * @typedef {{ entity: Entity, fields: Map<string, Map<string, unknown>>, track?: Track }} Sighting
 */
/** @typedef {{ schema?: Schema, sightings: Map<number, Sighting> }} PartView */

/** The player is seen by both parts, and is one replica all the same. */
class Entity {
  /** @type {Map<number, Sighting>} */
  parts = new Map();

  /** @param {string} id @param {string} kind */
  constructor(id, kind) {
    this.id = id;
    this.kind = kind;
  }

  /** @param {string} component @param {string} field */
  get(component, field) {
    for (const { fields } of this.parts.values()) {
      const value = fields.get(component)?.get(field);
      if (value !== undefined) return value;
    }
    return undefined;
  }

  get position() {
    return this.parts.get(PART_CELL)?.track?.newest;
  }

  /** @param {number} nowMs */
  positionAt(nowMs) {
    return this.parts.get(PART_CELL)?.track?.at(nowMs);
  }
}

/** All that a client sees, kept up to date from frames. */
export class Replicas {
  /** @type {Map<string, Entity>} */
  entities = new Map();
  /** @type {Space | undefined} */
  space;
  /** @type {Timeline | undefined} */
  #timeline;
  /** @type {Map<number, PartView>} */
  #views = new Map([PART_BASE, PART_CELL].map((part) => [part, { sightings: new Map() }]));

  /**
   * Returns what happened rather than call listeners, so that none of them sees half a frame.
   * @param {Frame} frame
   * @param {number} nowMs
   */
  apply(frame, nowMs) {
    /** @type {Notice[]} */
    const notices = [];
    const { part } = frame;
    const view = this.#views.get(part);
    if (!view) return notices;

    if (frame.reset) for (const shortId of [...view.sightings.keys()]) this.#leave(part, view, shortId, notices);
    view.schema = frame.schema ?? view.schema;
    if (part === PART_CELL) {
      if (frame.reset || frame.space) {
        this.space = frame.space;
        this.#timeline = frame.space && new Timeline(frame.space);
        notices.push(['space', frame.space]);
      }
      this.#timeline?.observe(frame.tick, nowMs);
    }
    for (const shortId of frame.leaves) this.#leave(part, view, shortId, notices);
    for (const enter of frame.enters) this.#enter(part, view, enter, notices);
    for (const move of decodeMoves(frame.moves)) sightingOf(view, move.shortId).track?.move(move);
    for (const { shortId, fields } of frame.updates) {
      const sighting = sightingOf(view, shortId);
      notices.push(...assign(sighting, kindOf(view, sighting), fields));
    }
    return notices;
  }

  /**
   * The part that takes a call has the last word on it, since the two may run different versions of the game.
   * @param {string} name
   */
  exposedCall(name) {
    let secondHand;
    for (const [part, view] of this.#views) {
      const player = view.sightings.get(0);
      const call = player && kindOf(view, player)?.calls.find((candidate) => candidate.name === name);
      if (call?.part === part) return call;
      secondHand ??= call;
    }
    return secondHand;
  }

  /** @param {number} part @param {PartView} view @param {Enter} enter @param {Notice[]} notices */
  #enter(part, view, enter, notices) {
    const kind = view.schema?.kinds[enter.kind];
    if (!kind) throw new RangeError(`kind ${enter.kind} is not in the schema`);
    if (view.sightings.has(enter.shortId)) throw new RangeError(`short id ${enter.shortId} is already in view`);
    const id = toHex(enter.entity);
    const known = this.entities.get(id);
    const entity = known ?? new Entity(id, kind.name);
    const track = enter.pose && this.#timeline && new Track(this.#timeline, enter.pose);
    const sighting = { entity, fields: new Map(), track };
    view.sightings.set(enter.shortId, sighting);
    entity.parts.set(part, sighting);
    this.entities.set(id, entity);
    const changes = assign(sighting, kind, enter.fields);
    if (known) notices.push(...changes);
    else notices.push(['enter', entity]);
  }

  /** @param {number} part @param {PartView} view @param {number} shortId @param {Notice[]} notices */
  #leave(part, view, shortId, notices) {
    const { entity } = sightingOf(view, shortId);
    view.sightings.delete(shortId);
    if (entity.parts.size > 1) {
      entity.parts.delete(part);
    } else {
      this.entities.delete(entity.id);
      notices.push(['leave', entity]);
    }
  }
}

/** @param {PartView} view @param {number} shortId */
function sightingOf(view, shortId) {
  const sighting = view.sightings.get(shortId);
  if (!sighting) throw new RangeError(`short id ${shortId} is not in view`);
  return sighting;
}

/**
 * By name, because a new schema may number the kinds differently while the entity stays in view.
 * @param {PartView} view
 * @param {Sighting} sighting
 */
function kindOf(view, { entity }) {
  return view.schema?.kinds.find(({ name }) => name === entity.kind);
}

/** @param {Sighting} sighting @param {Kind | undefined} kind @param {Uint8Array} bytes @returns {Notice[]} */
function assign({ entity, fields }, kind, bytes) {
  return Object.entries(unpackRecord(bytes)).map(([index, value]) => {
    const field = kind?.fields[Number(index)];
    if (!field) throw new RangeError(`field ${index} of ${entity.kind} is not in the schema`);
    const component = fields.get(field.component) ?? new Map();
    const before = component.get(field.name);
    fields.set(field.component, component.set(field.name, value));
    return ['change', entity, field.component, field.name, before];
  });
}
