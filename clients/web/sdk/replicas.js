import { toId } from './bytes.js';
import { applyEdits } from './edits.js';
import { Entity } from './entity.js';
import { Timeline, Track } from './interpolation.js';
import { decodeMoves } from './moves.js';
import { Part } from './protocol.js';
import { linkSchema } from './shapes.js';

/** @import { Change } from './edits.js' */
/** @import { Replica, Sighting } from './entity.js' */
/** @import { Enter, ExposedCall, Frame, Schema } from './protocol.js' */

/**
 * `entity` is the id of the space's own entity, which tells spaces of one name apart.
 * @typedef {{ name: string, entity: string, tickHz: number, precision: number, viewRadius: number }} Space
 */
/**
 * @typedef {['space', Space | undefined] | ['ready' | 'enter' | 'leave' | 'watch' | 'unwatch', Replica]
 *   | ['change', Replica, Change]} Report
 */

/** The frames from one part of one entity. */
class Series {
  /** @type {Schema | undefined} */
  schema;
  /** @type {Map<number, Sighting>} */
  sightings = new Map();

  /** @param {number} shortId */
  sighting(shortId) {
    const sighting = this.sightings.get(shortId);
    if (!sighting) throw new RangeError(`short id ${shortId} is not in view`);
    return sighting;
  }

  /** @param {string} name */
  exposedCall(name) {
    return this.sightings.get(0)?.kind.calls.find((call) => call.name === name);
  }
}

/**
 * All that a client sees, kept up to date from frames. Its methods return what happened rather than call listeners, so
 * that none of those sees half a frame.
 */
export class Replicas {
  /** @type {Map<string, Entity>} */
  inView = new Map();
  /** @type {Map<string, Entity>} */
  watched = new Map();
  /** @type {Space | undefined} */
  space;
  /** @type {Entity | undefined} */
  player;
  #accountId = '';
  #playerId = '';
  /** @type {Map<string, Entity>} */
  #known = new Map();
  /** @type {Timeline | undefined} */
  #timeline;
  #base = new Series();
  #avatar = new Series();
  #cell = new Series();
  /** @type {Map<string, Series>} */
  #watches = new Map();

  get account() {
    return this.#base.sightings.get(0)?.entity;
  }

  /** @param {string} accountId */
  welcome(accountId) {
    this.#accountId = this.#playerId = accountId;
  }

  /** A watch may have ended while the client was away. One that has not comes back with its next frame. */
  resume() {
    /** @type {Report[]} */
    const reports = [];
    const gone = [...this.#watches.values()].flatMap(({ sightings }) => [...sightings.values()]);
    this.#forget(gone, reports);
    for (const entity of this.watched.values()) reports.push(['unwatch', entity]);
    this.#watches.clear();
    this.watched.clear();
    return reports;
  }

  /** @param {string} playerId The entity that the client has been handed to. */
  handOver(playerId) {
    /** @type {Report[]} */
    const reports = [];
    const [avatar, cell] = [this.#avatar, this.#cell].map(({ sightings }) => [...sightings.values()]);
    this.#leaveView(cell, reports);
    this.#forget([...avatar, ...cell], reports);
    if (this.space) reports.push(['space', undefined]);
    this.#avatar = new Series();
    this.#cell = new Series();
    this.space = this.#timeline = this.player = undefined;
    this.#playerId = playerId;
    return [...reports, ...this.#findPlayer()];
  }

  /** @param {Frame} frame Of a part that this client knows. @param {number} nowMs */
  apply(frame, nowMs) {
    /** @type {Report[]} */
    const reports = [];
    const series = this.#seriesOf(frame);

    this.#applyLeaves(series, frame, reports);
    if (frame.schema) linkSchema((series.schema = frame.schema));
    if (series === this.#cell) this.#applySpace(frame, nowMs, reports);
    for (const enter of frame.enters) this.#enter(series, enter, reports);
    for (const move of decodeMoves(frame.moves)) series.sighting(move.shortId).track?.move(move);
    for (const { shortId, edits } of frame.updates) {
      const { entity, kind, values } = series.sighting(shortId);
      for (const change of applyEdits(values, kind, edits)) reports.push(['change', entity, change]);
    }
    if (frame.part === Part.WATCHED) this.#applyWatch(series, frame, reports);
    return [...this.#findPlayer(), ...reports];
  }

  /**
   * Finds a call, and the part to send it to.
   * @param {string} name
   * @returns {ExposedCall | undefined}
   */
  exposedCall(name) {
    const handedOver = this.#playerId !== this.#accountId;
    const [ofBase, ofCell] = [handedOver ? this.#avatar : this.#base, this.#cell].map((own) => own.exposedCall(name));
    // The part that takes a call has the last word on it, since the two may run different versions of the game.
    const call = ofBase?.part !== Part.BASE && ofCell?.part === Part.CELL ? ofCell : (ofBase ?? ofCell);
    if (call) return handedOver && call.part === Part.BASE ? { ...call, part: Part.AVATAR } : call;
    const ofAccount = this.#base.exposedCall(name);
    return ofAccount?.part === Part.BASE ? ofAccount : undefined;
  }

  /** @param {Frame} frame */
  #seriesOf({ part, entity }) {
    if (part === Part.BASE) return this.#base;
    if (part === Part.CELL) return this.#cell;
    if (part === Part.AVATAR) {
      if (this.#playerId === this.#accountId) throw new RangeError('it is from an avatar, and there is none');
      return this.#avatar;
    }
    const id = toId(entity);
    const series = this.#watches.get(id) ?? new Series();
    this.#watches.set(id, series);
    return series;
  }

  /** @returns {Report[]} */
  #findPlayer() {
    const before = this.player;
    const base = this.#playerId === this.#accountId ? this.#base : this.#avatar;
    this.player = (base.sightings.get(0) ?? this.#cell.sightings.get(0))?.entity;
    return this.player && this.player !== before ? [['ready', this.player]] : [];
  }

  /** @param {Series} series @param {Frame} frame @param {Report[]} reports */
  #applyLeaves(series, frame, reports) {
    const gone = [...(frame.reset ? series.sightings.keys() : []), ...frame.leaves].map((shortId) => {
      const sighting = series.sighting(shortId);
      series.sightings.delete(shortId);
      return sighting;
    });
    if (series === this.#cell) this.#leaveView(gone, reports);
    // A program holds on to the entity that a series is from, so a reset must not make that another replica.
    const source = frame.enters.find(({ shortId }) => shortId === 0);
    this.#forget(gone, reports, source && toId(source.entity));
  }

  /** @param {Frame} frame @param {number} nowMs @param {Report[]} reports */
  #applySpace({ reset, space, tick }, nowMs, reports) {
    if (reset || space) {
      this.space = space && { ...space, entity: toId(space.entity) };
      this.#timeline = space && new Timeline(space);
      reports.push(['space', this.space]);
    } else if (this.#timeline && tick !== this.#timeline.newest + 1 && Number.isSafeInteger(tick)) {
      throw new RangeError(`tick ${tick} follows tick ${this.#timeline.newest}`);
    }
    this.#timeline?.observe(tick, nowMs);
  }

  /** @param {Series} series @param {Frame} frame @param {Report[]} reports */
  #applyWatch(series, frame, reports) {
    const id = toId(frame.entity);
    const [before, now] = [this.watched.get(id), series.sightings.get(0)?.entity];
    if (now) this.watched.set(id, now);
    else this.watched.delete(id);
    if (now && !before) reports.unshift(['watch', now]);
    if (before && !now) reports.push(['unwatch', before]);
    if (!now && frame.leaves.includes(0)) this.#watches.delete(id);
  }

  /** @param {Series} series @param {Enter} enter @param {Report[]} reports */
  #enter(series, enter, reports) {
    const kind = series.schema?.kinds[enter.kind];
    if (!kind) throw new RangeError(`kind ${enter.kind} is not in the schema`);
    if (series.sightings.has(enter.shortId)) throw new RangeError(`short id ${enter.shortId} is already in view`);
    const id = toId(enter.entity);
    const known = this.#known.get(id);
    const entity = known ?? new Entity(id, kind.name);
    const track = enter.pose && this.#timeline && new Track(this.#timeline, enter.pose);
    const sighting = { entity, kind, values: new Map(), track };
    series.sightings.set(enter.shortId, sighting);
    entity.sightings.push(sighting);
    this.#known.set(id, entity);
    if (series === this.#cell) {
      this.inView.set(id, entity);
      reports.push(['enter', entity]);
    }
    const changes = applyEdits(sighting.values, kind, enter.edits);
    if (known) for (const change of changes) reports.push(['change', entity, change]);
  }

  /** @param {Sighting[]} gone @param {Report[]} reports */
  #leaveView(gone, reports) {
    for (const { entity } of gone) {
      this.inView.delete(entity.id);
      reports.push(['leave', entity]);
    }
  }

  /**
   * An entity that is still seen otherwise loses these sightings' fields. Any other keeps them, as its last values.
   * @param {Sighting[]} gone
   * @param {Report[]} reports
   * @param {string} [returningId] An entity that is about to be seen again.
   */
  #forget(gone, reports, returningId) {
    const ended = new Set(gone);
    for (const { entity, values } of gone) {
      const left = entity.sightings.filter((sighting) => !ended.has(sighting));
      if (left.length === 0 && entity.id !== returningId) {
        this.#known.delete(entity.id);
        continue;
      }
      entity.sightings = left;
      for (const [{ component, name }, before] of values) {
        reports.push([
          'change',
          entity,
          { type: 'removed', component, field: name, path: [], before, after: undefined },
        ]);
      }
    }
  }
}
