import { sparkline } from '../chart.js';
import { html, update } from '../dom.js';
import { byName, count, millis, percent, sum } from '../format.js';
import { Table } from '../table.js';
import { Timings, rates } from '../timings.js';
import { faint, heading, options, searchBox } from '../widgets.js';

/** @import { Column } from '../table.js' */
/** @import { Page } from '../shell.js' */
/** @import { CallTime } from '../types.js' */

/**
 * @typedef {object} Row
 * @property {string} name
 * @property {ReturnType<typeof rates>} recent
 * @property {number[]} history Calls a second, oldest first.
 * @property {number} runs Since the pods started, as are the refusals and the seconds.
 * @property {number} refusals
 * @property {number} seconds
 */

const PAUSE_MS = 2000;
const AVERAGED_INTERVALS = 5;
const EXPLANATION =
  `Rates and the time now are means of the last ${(AVERAGED_INTERVALS * PAUSE_MS) / 1000} s. ` +
  'Totals and the mean time count from each pod’s start. A time is the handler’s own, without any waiting.';

/** @param {number} perSecond */
const rate = (perSecond) => (perSecond < 100 ? perSecond.toFixed(1) : count(perSecond));

/**
 * A column of numbers, in which zero is a faint dash so that the busy calls stand out.
 * @param {string} title @param {(row: Row) => number} order @param {(value: number, row: Row) => string} format
 * @returns {Column<Row>}
 */
const numbers = (title, order, format, classes = 'number') => ({
  title,
  order,
  class: classes,
  show: (row) => (order(row) > 0 ? format(order(row), row) : faint('–')),
});

/**
 * A refusal may come long after its call, and on another pod, so a pod can count more refusals than runs.
 * @param {number} refusals @param {Row} row
 */
const withShare = (refusals, { runs }) => `${count(refusals)} (${percent(Math.min(refusals / runs, 1))})`;

/** @type {Column<Row>[]} */
const COLUMNS = [
  { title: 'Call', show: (row) => html('strong', {}, row.name), order: (row) => row.name },
  numbers('Calls a second', (row) => row.recent.runsPerSecond, rate),
  { title: 'Trend', class: 'number minor', show: (row) => sparkline(row.history, 'var(--accent)') },
  numbers('Refusals a second', (row) => row.recent.refusalsPerSecond, rate, 'number minor'),
  numbers('Time now', (row) => row.recent.secondsPerRun, millis, 'number minor'),
  numbers('Total calls', (row) => row.runs, count, 'number minor'),
  numbers('Total refusals', (row) => row.refusals, withShare),
  numbers('Mean time', (row) => (row.runs > 0 ? row.seconds / row.runs : 0), millis),
];

/** @type {Page} */
export function callsPage({ query, get, watch, remember }) {
  /** @type {Timings<CallTime>} */
  const timings = new Timings((row) => row.call);
  const table = new Table((row) => row.name, COLUMNS);
  /** @type {CallTime[]} */
  let totals = [];
  let pod = query.get('pod') ?? '';

  const oninput = () => {
    remember('search', box.value);
    draw();
  };
  const onchange = () => {
    pod = choice.value;
    remember('pod', pod);
    draw();
  };
  const box = searchBox('Filter calls', { value: query.get('search'), oninput });
  const choice = html('select', { 'aria-label': 'Pod', onchange });

  /** @param {string} name @returns {Row} */
  function measure(name) {
    const matches = (/** @type {CallTime} */ row) => row.call === name && (!pod || row.pod === pod);
    const own = totals.filter(matches);
    return {
      name,
      recent: rates(timings.intervals.slice(-AVERAGED_INTERVALS), matches),
      history: timings.intervals.map((interval) => rates([interval], matches).runsPerSecond),
      runs: sum(own, (row) => row.runs),
      refusals: sum(own, (row) => row.refusals),
      seconds: sum(own, (row) => row.seconds),
    };
  }

  function draw() {
    const text = box.value.trim().toLowerCase();
    const names = [...new Set(totals.map((row) => row.call))].filter((name) => name.toLowerCase().includes(text));
    const rows = names.map(measure).filter((row) => row.runs > 0 || row.refusals > 0);
    rows.sort((a, b) => b.runs - a.runs || byName(a.name, b.name));
    table.show(rows, text ? 'No call matches.' : 'No call has run here yet.');

    const pods = totals.map((row) => row.pod).sort(byName);
    update(choice, options([...new Set(['', ...pods, pod])].map((name) => [name, name || 'All pods'])));
    choice.value = pod;
  }

  watch(PAUSE_MS, async () => {
    totals = await get('calls');
    timings.take(totals, Date.now());
    draw();
  });
  return [heading('Calls', box, choice), table.element, html('p', { class: 'hint' }, EXPLANATION)];
}
