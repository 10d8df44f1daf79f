import { counted, shortShard } from '../format.js';

/** @import { Area, Shard } from '../types.js' */

/**
 * @typedef {Shard & { seenMs: number, isAway: boolean, news?: News }} Tracked `isAway` while no pod holds it.
 * @typedef {{ text: string, atMs: number }} News
 * @typedef {{ id: number, atMs: number, isLate: boolean, verb: string, what: string, from?: string, to?: string }}
 *   Change `isLate` if it happened while the map was not being watched.
 */

const CHANGES_MAX = 30;
/** A shard is missing from the list while it moves, and until the lease of a pod that died has run out. */
const AWAY_MS_MAX = 60_000;
const NEWS_MS = 6000;
const LATE_MS = 10_000;
const FAR = 1e9;

/** The area's left, top, right and bottom. An unbounded side is put at `far`. @param {Area | null} area */
export function edges(area, far = Infinity) {
  return [area?.[0] ?? -far, area?.[1] ?? -far, area?.[2] ?? far, area?.[3] ?? far];
}

/** @param {Shard} cell @param {Shard} other */
function coversMiddle(cell, other) {
  const [left, top, right, bottom] = edges(cell.area);
  const inner = edges(other.area, FAR);
  const x = (inner[0] + inner[2]) / 2;
  const z = (inner[1] + inner[3]) / 2;
  return cell.space === other.space && left <= x && x < right && top <= z && z < bottom;
}

/**
 * Corrects a cell's `space`. The API gives the cell's own name there while the cell has no area, or while the first
 * cell of its space has no pod.
 */
function withSpace(/** @type {Shard} */ shard) {
  return { ...shard, space: shard.space?.replace(/\+[0-9a-f]+$/, '') ?? null };
}

/** A cell that is starting or ending in a split space has no area. It would be drawn as the whole space. */
function withoutUnplacedCells(/** @type {Shard[]} */ shards) {
  const split = new Set(shards.filter(({ area }) => area?.some((edge) => edge !== null)).map(({ space }) => space));
  return shards.filter(({ name, space, area }) => !space || area || (name === space && !split.has(space)));
}

/** Follows the lists of shards, and tells from their differences what has moved, split and merged. */
export class Fleet {
  /** @type {Map<string, Tracked>} */
  #shards = new Map();
  #nextId = 0;
  #observedMs = 0;
  /** @type {Change[]} Newest first. */
  changes = [];

  /** @param {Shard[]} listed @param {number} nowMs */
  observe(listed, nowMs) {
    const before = this.#shards;
    const shards = withoutUnplacedCells(listed.map(withSpace));
    const spaces = new Set([...before.values()].map(({ space }) => space));
    /** @type {Map<string, Shard[]>} */
    const baseMoves = new Map();
    this.#shards = new Map();

    for (const shard of shards) {
      const old = before.get(shard.name);
      const what = shortShard(shard.name);
      const to = shard.owner;
      let news = old?.news && nowMs - old.news.atMs < NEWS_MS ? old.news : undefined;
      if (old && old.owner !== to) {
        news = { text: `from ${old.owner}`, atMs: nowMs };
        const route = `${old.owner} ${to}`;
        if (shard.space) this.#record({ atMs: nowMs, verb: 'moved', what, from: old.owner, to });
        else baseMoves.set(route, [...(baseMoves.get(route) ?? []), shard]);
      } else if (!old && shard.space && shard.space !== shard.name && spaces.has(shard.space)) {
        news = { text: 'split off', atMs: nowMs };
        this.#record({ atMs: nowMs, verb: 'split off', what, to });
      }
      this.#shards.set(shard.name, { ...shard, seenMs: nowMs, isAway: false, news });
    }

    // Base shards that moved between the same two pods are reported as one change.
    for (const moved of baseMoves.values()) {
      const [{ name, owner }] = moved;
      const what = moved.length > 1 ? counted(moved.length, 'base shard') : name;
      this.#record({ atMs: nowMs, verb: 'moved', what, from: before.get(name)?.owner, to: owner });
    }

    for (const old of before.values()) {
      if (!this.#shards.has(old.name)) this.#onMissing(old, shards, nowMs);
    }
    this.#observedMs = nowMs;
  }

  /**
   * A cell that has left the list has merged if another cell now covers its area. Any other shard may be between pods.
   * @param {Tracked} old @param {Shard[]} shards @param {number} nowMs
   */
  #onMissing(old, shards, nowMs) {
    const canMerge = old.space && old.name !== old.space;
    const absorber = canMerge ? shards.find((cell) => coversMiddle(cell, old)) : undefined;
    if (absorber) {
      this.#record({ atMs: nowMs, verb: 'merged', what: shortShard(old.name), from: old.owner, to: absorber.owner });
    } else if (nowMs - old.seenMs < AWAY_MS_MAX) {
      this.#shards.set(old.name, { ...old, isAway: true, news: undefined });
    }
  }

  /** @param {Omit<Change, 'id' | 'isLate'>} change */
  #record(change) {
    const isLate = change.atMs - this.#observedMs > LATE_MS;
    this.changes = [{ id: this.#nextId++, isLate, ...change }, ...this.changes].slice(0, CHANGES_MAX);
  }

  get baseShards() {
    return [...this.#shards.values()].filter(({ space }) => !space);
  }

  /** The cells of each space. An instance, whose name has a `#`, is taken to have closed when no pod holds it. */
  get spaces() {
    /** @type {Map<string, Tracked[]>} */
    const spaces = new Map();
    for (const cell of this.#shards.values()) {
      if (cell.space) spaces.set(cell.space, [...(spaces.get(cell.space) ?? []), cell]);
    }
    return new Map([...spaces].filter(([name, cells]) => !name.includes('#') || cells.some(({ isAway }) => !isAway)));
  }
}
