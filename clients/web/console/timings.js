import { sum } from './format.js';

/** @typedef {{ pod: string, runs: number, seconds: number, refusals?: number }} Totals Of a system, or of a call. */
/**
 * @template Row
 * @typedef {{ atMs: number, seconds: number, spent: Row[] }} Interval
 */

export const HISTORY_MS = 120_000;
const NO_RUNS = { runs: 0, seconds: 0, refusals: 0 };

/**
 * Turns the pods' running totals into what was spent between one reading and the next.
 * @template {Totals} Row
 */
export class Timings {
  /** @type {Interval<Row>[]} Oldest first. */
  intervals = [];
  /** @type {{ atMs: number, pods: Set<string>, totals: Map<string, Row> } | undefined} */
  #last;
  #nameOf;

  /** @param {(row: Row) => string | null} nameOf Tells the rows of one pod apart. */
  constructor(nameOf) {
    this.#nameOf = nameOf;
  }

  /** @param {Row[]} rows @param {number} atMs */
  take(rows, atMs) {
    const last = this.#last;
    const totals = new Map(rows.map((row) => [JSON.stringify([row.pod, this.#nameOf(row)]), row]));
    this.#last = { atMs, pods: new Set(rows.map((row) => row.pod)), totals };
    if (!last || atMs <= last.atMs) return;

    const spent = [...totals].flatMap(([key, row]) => {
      // A row appears with its first run.
      const before = last.totals.get(key) ?? NO_RUNS;
      // A pod that is new, or has restarted, has nothing to be compared with.
      if (!last.pods.has(row.pod) || row.runs < before.runs || row.seconds < before.seconds) return [];
      return {
        ...row,
        runs: row.runs - before.runs,
        seconds: row.seconds - before.seconds,
        refusals: (row.refusals ?? 0) - (before.refusals ?? 0),
      };
    });

    const recent = this.intervals.filter((it) => atMs - it.atMs <= HISTORY_MS);
    this.intervals = [...recent, { atMs, seconds: (atMs - last.atMs) / 1000, spent }];
  }
}

/**
 * `cores` is the share of one core.
 * @template {Totals} Row
 * @param {Interval<Row>[]} intervals @param {(row: Row) => boolean} matches
 */
export function rates(intervals, matches) {
  const rows = intervals.flatMap(({ spent }) => spent.filter(matches));
  const elapsed = sum(intervals, (it) => it.seconds);
  const runs = sum(rows, (row) => row.runs);
  const seconds = sum(rows, (row) => row.seconds);
  return {
    cores: seconds / (elapsed || 1),
    runsPerSecond: runs / (elapsed || 1),
    refusalsPerSecond: sum(rows, (row) => row.refusals ?? 0) / (elapsed || 1),
    secondsPerRun: seconds / (runs || 1),
  };
}
