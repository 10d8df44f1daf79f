// The client's copy of the world, kept up to date from frames. "Frames" in docs/protocol.md gives the rules.
//
// Frames come in independent series: one from the account's base part, one from the avatar's base part, one from the
// player's cell part, and one from each watched entity.
//
// Invariants:
// - An entity that several series show is one `Entity`, with a `PartState` from each.
// - `inView` holds what the cell series shows, and `watched` holds the source of each watched series.
// - No method calls a listener. Each returns the events to emit, so that no listener sees half a frame.
import { toId } from './bytes.js';
import { applyEdits } from './edits.js';
import { Entity } from './entity.js';
import { Track } from './interpolation.js';
import { decodeMoves } from './moves.js';
import { Part, TickFraction } from './protocol.js';
import { SOURCE_SHORT_ID, Series, sourceOf } from './series.js';
import { resolveRefs } from './shapes.js';
import { Timeline } from './timeline.js';

/** @import { Change } from './edits.js' */
/** @import { PartState, Replica } from './entity.js' */
/** @import { Enter, ExposedCall, Frame, InputAck } from './protocol.js' */

/**
 * @typedef {object} Space
 * @property {string} name
 * @property {string} entity The id of the space's own entity, which tells spaces of one name apart.
 * @property {number} tickHz
 * @property {number} precision
 * @property {number} viewRadius
 * @property {boolean} rewinds Whether the server can judge a call by what this client had drawn.
 */
/**
 * The name of one of the client's events, and then its arguments.
 * @typedef {['space', Space | undefined] | ['ready' | 'enter' | 'leave' | 'watch' | 'unwatch', Replica]
 *   | ['change', Replica, Change]} WorldEvent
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
  /** @type {Timeline | undefined} */
  timeline;
  /** @type {InputAck | undefined} From the last cell frame, if the player takes inputs. */
  inputAck;
  /** From the last `Welcome`, because a resume may reach a gate of another version. */
  canSkipTicks = false;
  #accountId = '';
  #playerId = '';
  /** @type {Map<string, Entity>} Every entity that some series shows. */
  #known = new Map();
  #base = new Series();
  #avatar = new Series();
  #cell = new Series();
  /** @type {Map<string, Series>} By the id of the watched entity. */
  #watches = new Map();

  get account() {
    return this.#base.source;
  }

  /** @param {string} accountId */
  welcome(accountId) {
    this.#accountId = accountId;
    this.#playerId = accountId;
  }

  /**
   * Ends every watch, because the server does not say which ones ended during the outage. The others start again with
   * their next frames.
   */
  resume() {
    /** @type {WorldEvent[]} */
    const events = [];
    const removed = [...this.#watches.values()].flatMap((series) => series.states);
    this.#forget(removed, events);
    for (const entity of this.watched.values()) events.push(['unwatch', entity]);

    this.#watches.clear();
    this.watched.clear();
    return events;
  }

  /** @param {string} playerId The entity that the client has been handed to. */
  handOver(playerId) {
    /** @type {WorldEvent[]} */
    const events = [];
    this.#leaveView(this.#cell.states, events);
    this.#forget([...this.#avatar.states, ...this.#cell.states], events);
    if (this.space) events.push(['space', undefined]);

    this.#avatar = new Series();
    this.#cell = new Series();
    this.space = undefined;
    this.timeline = undefined;
    this.inputAck = undefined;
    this.player = undefined;
    this.#playerId = playerId;
    return [...events, ...this.#updatePlayer()];
  }

  /** @param {Frame} frame Its part must be one that this client knows. @param {number} nowMs */
  apply(frame, nowMs) {
    /** @type {WorldEvent[]} */
    const events = [];
    const series = this.#seriesOf(frame);

    this.#applyLeaves(series, frame, events);
    if (frame.schema) {
      series.schema = frame.schema;
      resolveRefs(series.schema);
    }
    if (series === this.#cell) this.#applySpace(frame, nowMs, events);

    for (const enter of frame.enters) this.#applyEnter(series, enter, events);
    for (const move of decodeMoves(frame.moves)) series.get(move.shortId).track?.move(move);
    for (const { shortId, edits } of frame.updates) {
      const { entity, kind, values } = series.get(shortId);
      for (const change of applyEdits(values, kind, edits)) events.push(['change', entity, change]);
    }

    if (frame.part === Part.WATCHED) this.#updateWatched(series, frame, events);
    return [...this.#updatePlayer(), ...events];
  }

  /**
   * Finds a call of the player, or else of the account's base part. The result's `part` is where to send it.
   * @param {string} name
   * @returns {ExposedCall | undefined}
   */
  exposedCall(name) {
    const playerCall = this.#playerCall(name);
    if (playerCall) {
      const goesToAvatar = this.#hasAvatar && playerCall.part === Part.BASE;
      return goesToAvatar ? { ...playerCall, part: Part.AVATAR } : playerCall;
    }

    const accountCall = this.#base.exposedCall(name);
    return accountCall?.part === Part.BASE ? accountCall : undefined;
  }

  /**
   * `Call.drawn_tick` for a call that is made now, or undefined if the call claims none.
   * @param {number} part
   */
  drawnTickFor(part) {
    if (part !== Part.CELL || !this.space?.rewinds || !this.timeline) return undefined;
    // In a new space, playback begins before tick 0.
    return Math.round(Math.max(this.timeline.drawnTick, this.timeline.first) * TickFraction.STEPS);
  }

  /** Whether the client controls another entity than the one that logged in. */
  get #hasAvatar() {
    return this.#playerId !== this.#accountId;
  }

  /** The series from the base part of the entity in control. */
  get #playerBase() {
    return this.#hasAvatar ? this.#avatar : this.#base;
  }

  /**
   * The schemas of both of the player's parts list all its calls, but during an upgrade they may be from different
   * versions of the game. So a call is looked up first in the schema of the part that would run it.
   * @param {string} name
   */
  #playerCall(name) {
    const fromBase = this.#playerBase.exposedCall(name);
    if (fromBase?.part === Part.BASE) return fromBase;

    const fromCell = this.#cell.exposedCall(name);
    if (fromCell?.part === Part.CELL) return fromCell;

    return fromBase ?? fromCell;
  }

  /** @param {Frame} frame */
  #seriesOf({ part, entity }) {
    if (part === Part.BASE) return this.#base;
    if (part === Part.CELL) return this.#cell;
    if (part === Part.AVATAR) {
      if (!this.#hasAvatar) throw new RangeError('it is from an avatar, and there is none');
      return this.#avatar;
    }

    const id = toId(entity);
    const series = this.#watches.get(id) ?? new Series();
    this.#watches.set(id, series);
    return series;
  }

  /** @returns {WorldEvent[]} `ready`, if the player has just appeared. */
  #updatePlayer() {
    const previous = this.player;
    this.player = this.#playerBase.source ?? this.#cell.source;
    return this.player && this.player !== previous ? [['ready', this.player]] : [];
  }

  /** @param {Series} series @param {Frame} frame @param {WorldEvent[]} events */
  #applyLeaves(series, frame, events) {
    const shortIds = frame.reset ? [...series.byShortId.keys(), ...frame.leaves] : frame.leaves;
    const removed = shortIds.map((shortId) => series.remove(shortId));
    if (series === this.#cell) this.#leaveView(removed, events);

    // A game keeps references to its player and its account, so the source must stay the same object through a reset.
    const source = sourceOf(frame);
    const returningId = source ? toId(source.entity) : undefined;
    this.#forget(removed, events, returningId);
  }

  /** @param {Frame} frame @param {number} nowMs @param {WorldEvent[]} events */
  #applySpace({ reset, space, tick, inputAck }, nowMs, events) {
    if (reset || space) {
      this.space = space ? { ...space, entity: toId(space.entity) } : undefined;
      this.timeline = space ? new Timeline(space) : undefined;
      events.push(['space', this.space]);
    } else if (this.timeline && !this.#canFollow(this.timeline.newest, tick)) {
      throw new RangeError(`tick ${tick} follows tick ${this.timeline.newest}`);
    }
    this.timeline?.observe(tick, nowMs);
    this.inputAck = inputAck;
  }

  /** @param {number} newest @param {number} tick */
  #canFollow(newest, tick) {
    // A tick beyond 2^53 has been rounded, so it cannot be compared.
    if (!Number.isSafeInteger(tick)) return true;
    return this.canSkipTicks ? tick > newest : tick === newest + 1;
  }

  /** @param {Series} series @param {Enter} enter @param {WorldEvent[]} events */
  #applyEnter(series, enter, events) {
    const kind = series.schema?.kinds[enter.kind];
    if (!kind) throw new RangeError(`kind ${enter.kind} is not in the schema`);
    if (series.byShortId.has(enter.shortId)) throw new RangeError(`short id ${enter.shortId} is already in view`);

    const id = toId(enter.entity);
    const known = this.#known.get(id);
    const entity = known ?? new Entity(id, kind.name);
    const track = enter.pose && this.timeline ? new Track(this.timeline, enter.pose) : undefined;
    const state = { entity, kind, values: new Map(), track };

    series.byShortId.set(enter.shortId, state);
    entity.parts.push(state);
    this.#known.set(id, entity);
    if (series === this.#cell) {
      this.inView.set(id, entity);
      events.push(['enter', entity]);
    }

    // The first values of a new entity are not reported as changes.
    const changes = applyEdits(state.values, kind, enter.edits);
    if (!known) return;
    for (const change of changes) events.push(['change', entity, change]);
  }

  /** @param {Series} series @param {Frame} frame @param {WorldEvent[]} events */
  #updateWatched(series, frame, events) {
    const id = toId(frame.entity);
    const previous = this.watched.get(id);

    if (series.source) {
      this.watched.set(id, series.source);
      if (!previous) events.unshift(['watch', series.source]);
    } else {
      this.watched.delete(id);
      if (previous) events.push(['unwatch', previous]);
      if (frame.leaves.includes(SOURCE_SHORT_ID)) this.#watches.delete(id);
    }
  }

  /** @param {PartState[]} removed @param {WorldEvent[]} events */
  #leaveView(removed, events) {
    for (const { entity } of removed) {
      this.inView.delete(entity.id);
      events.push(['leave', entity]);
    }
  }

  /**
   * Deals with the parts that their series no longer show. An entity that another series still shows loses the fields
   * of those parts. An entity that is gone altogether keeps them, so that a game can still read its last values.
   * @param {PartState[]} removed
   * @param {WorldEvent[]} events
   * @param {string} [returningId] An entity that enters again in this frame, and so counts as still shown.
   */
  #forget(removed, events, returningId) {
    const removedSet = new Set(removed);
    for (const { entity, values } of removed) {
      const remaining = entity.parts.filter((state) => !removedSet.has(state));
      if (remaining.length === 0 && entity.id !== returningId) {
        this.#known.delete(entity.id);
        continue;
      }

      entity.parts = remaining;
      for (const [{ component, name }, before] of values) {
        /** @type {Change} */
        const change = { type: 'removed', component, field: name, path: [], before, after: undefined };
        events.push(['change', entity, change]);
      }
    }
  }
}
