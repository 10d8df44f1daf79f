import { sum } from './format.js';

/** @import { SystemTime } from './types.js' */
/** @typedef {{ atMs: number, seconds: number, spent: SystemTime[] }} Interval */

export const HISTORY_MS = 120_000;

/** Turns the pods' running totals into what was spent between one reading and the next. */
export class Timings {
  /** @type {Interval[]} Oldest first. */
  intervals = [];
  /** @type {{ atMs: number, totals: Map<string, SystemTime> } | undefined} */
  #last;

  /** @param {SystemTime[]} rows @param {number} atMs */
  take(rows, atMs) {
    const last = this.#last;
    const totals = new Map(rows.map((row) => [JSON.stringify([row.pod, row.system]), row]));
    this.#last = { atMs, totals };
    if (!last || atMs <= last.atMs) return;

    const spent = [...totals].flatMap(([key, row]) => {
      const before = last.totals.get(key);
      // A pod that is new, or has restarted, has nothing to be compared with.
      if (!before || row.runs < before.runs || row.seconds < before.seconds) return [];
      return { ...row, runs: row.runs - before.runs, seconds: row.seconds - before.seconds };
    });

    const recent = this.intervals.filter((it) => atMs - it.atMs <= HISTORY_MS);
    this.intervals = [...recent, { atMs, seconds: (atMs - last.atMs) / 1000, spent }];
  }
}

/** `cores` is the share of one core. @param {Interval[]} intervals @param {(row: SystemTime) => boolean} matches */
export function rates(intervals, matches) {
  const rows = intervals.flatMap(({ spent }) => spent.filter(matches));
  const elapsed = sum(intervals, (it) => it.seconds);
  const runs = sum(rows, (row) => row.runs);
  const seconds = sum(rows, (row) => row.seconds);
  return {
    cores: seconds / (elapsed || 1),
    runsPerSecond: runs / (elapsed || 1),
    secondsPerRun: seconds / (runs || 1),
  };
}
