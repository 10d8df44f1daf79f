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

/** @param {Area | null} area @returns {number[]} */
export const edges = (area, far = Infinity) => [0, 1, 2, 3].map((side) => area?.[side] ?? (side < 2 ? -far : far));

/** @param {Shard} cell @param {Shard} other */
function coversMiddle(cell, other) {
  const [[left, top, right, bottom], inner] = [edges(cell.area), edges(other.area, FAR)];
  const [x, z] = [(inner[0] + inner[2]) / 2, (inner[1] + inner[3]) / 2];
  return cell.space === other.space && left <= x && x < right && top <= z && z < bottom;
}

/** The API names a cell as its own space while it has no area, or while its space's first cell has no pod. */
function withSpace(/** @type {Shard} */ shard) {
  return { ...shard, space: shard.space?.replace(/\+[0-9a-f]+$/, '') ?? null };
}

/** Leaves out a cell that is starting or ending in a split space: it has no area, but is not the whole. */
function placed(/** @type {Shard[]} */ shards) {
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
    const [before, shards] = [this.#shards, placed(listed.map(withSpace))];
    const spaces = new Set([...before.values()].map(({ space }) => space));
    /** @type {Map<string, Shard[]>} */
    const baseMoves = new Map();
    this.#shards = new Map();
    for (const shard of shards) {
      const [old, what, to] = [before.get(shard.name), shortShard(shard.name), shard.owner];
      let news = old?.news && nowMs - old.news.atMs < NEWS_MS ? old.news : undefined;
      if (old && old.owner !== to) {
        news = { text: `from ${old.owner}`, atMs: nowMs };
        const way = `${old.owner} ${to}`;
        if (shard.space) this.#note({ atMs: nowMs, verb: 'moved', what, from: old.owner, to });
        else baseMoves.set(way, [...(baseMoves.get(way) ?? []), shard]);
      } else if (!old && shard.space && shard.space !== shard.name && spaces.has(shard.space)) {
        news = { text: 'split off', atMs: nowMs };
        this.#note({ atMs: nowMs, verb: 'split off', what, to });
      }
      this.#shards.set(shard.name, { ...shard, seenMs: nowMs, isAway: false, news });
    }
    for (const moved of baseMoves.values()) {
      const [{ name, owner }] = moved;
      const what = moved.length > 1 ? counted(moved.length, 'base shard') : name;
      this.#note({ atMs: nowMs, verb: 'moved', what, from: before.get(name)?.owner, to: owner });
    }
    for (const old of before.values()) if (!this.#shards.has(old.name)) this.#miss(old, shards, nowMs);
    this.#observedMs = nowMs;
  }

  /** @param {Tracked} old @param {Shard[]} shards @param {number} nowMs */
  #miss(old, shards, nowMs) {
    const heir = old.space && old.name !== old.space && shards.find((cell) => coversMiddle(cell, old));
    if (heir) this.#note({ atMs: nowMs, verb: 'merged', what: shortShard(old.name), from: old.owner, to: heir.owner });
    else if (nowMs - old.seenMs < AWAY_MS_MAX) this.#shards.set(old.name, { ...old, isAway: true, news: undefined });
  }

  /** @param {Omit<Change, 'id' | 'isLate'>} change */
  #note(change) {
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
