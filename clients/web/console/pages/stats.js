import { Chart, sparkline } from '../chart.js';
import { PALETTE } from '../colours.js';
import { html, update } from '../dom.js';
import { count, sum } from '../format.js';
import { Table } from '../table.js';
import { card, faint, figures, foreign, heading, options } from '../widgets.js';

/** @import { Page } from '../shell.js' */
/** @import { Stats } from '../types.js' */
/** @typedef {{ name: string, values: number[], total: number }} EventRow */

const DAY_MS = 86_400_000;
const RANGES = ['1', '7', '30', '90', '365'];
const [ONLINE, EVENTS, ACTIVES] = PALETTE;

/** @param {number} ms */
const dayText = (ms) => new Date(ms).toLocaleDateString('en-GB', { day: 'numeric', month: 'short', timeZone: 'UTC' });

/** @param {number} ms */
const minuteText = (ms) => dayText(ms) + (ms % DAY_MS === 0 ? '' : ` ${new Date(ms).toISOString().slice(11, 16)}`);

/** The start of each day in the range, and of any beyond it that the server's clock has put in the answer. */
function daysOf(/** @type {Stats} */ { actives, events }, /** @type {number} */ days) {
  const today = Math.floor(Date.now() / DAY_MS) * DAY_MS;
  const named = new Set([...actives, ...events].map((it) => it.day));
  const known = [today, today - (days - 1) * DAY_MS, ...[...named].map(Date.parse)];
  const first = Math.min(...known);
  return Array.from({ length: (Math.max(...known) - first) / DAY_MS + 1 }, (_, at) => first + at * DAY_MS);
}

/** @param {Stats['events']} events @param {number[]} days @returns {EventRow[]} */
function eventRows(events, days) {
  /** @type {Map<string, number[]>} */
  const counts = new Map();
  for (const { day, name, count } of events) {
    const values = counts.get(name) ?? days.map(() => 0);
    values[(Date.parse(day) - days[0]) / DAY_MS] += count;
    counts.set(name, values);
  }
  return [...counts]
    .map(([name, values]) => ({ name, values, total: sum(values, Number) }))
    .sort((a, b) => b.total - a.total);
}

/** @param {Chart} chart @param {Stats['online']} online @param {number} fromMs */
function plotOnline(chart, online, fromMs) {
  const times = online.map(({ at }) => Date.parse(at));
  const gaps = times.slice(1).map((time, at) => time - times[at]);
  // The lower quartile of the gaps is taken for the sampling interval, since outages only make gaps longer.
  const usualMs = gaps.sort((a, b) => a - b)[Math.floor(gaps.length / 4)] ?? 0;
  const series = [{ name: 'players', colour: ONLINE, values: online.map(({ players }) => players) }];
  /** @type {[number, number]} */
  const span = [Math.min(fromMs, ...times), Math.max(Date.now(), ...times)];
  const plot = { times, series, span, gapMs: 3 * usualMs, isWhole: true, timeText: minuteText, valueText: count };
  chart.show(plot, 'Nobody was online in this time.');
}

/** @param {Chart} chart @param {number[]} days @param {{ name: string, colour: string, values: number[] }} line */
function plotDays(chart, days, line) {
  /** @type {[number, number]} */
  const span = [days[0] - DAY_MS / 2, days[days.length - 1] + DAY_MS / 2];
  const times = line.values.some(Boolean) ? days : [];
  const plot = { times, series: [line], span, barMs: DAY_MS, isWhole: true, timeText: dayText, valueText: count };
  chart.show(plot, 'None in this time.');
}

/** @type {Page} */
export function statsPage({ session, query, get, watch, remember }) {
  const online = new Chart('Players online');
  const actives = new Chart('Daily active accounts');
  const events = new Chart('Events a day');
  const totals = html('dl', { class: 'figures' });
  const onchange = () => {
    remember('days', range.value);
    session.refresh();
  };
  const choices = options(RANGES.map((days) => [days, days === '1' ? '1 day' : `${days} days`]));
  const range = html('select', { 'aria-label': 'Range', onchange }, choices);
  range.value = RANGES.find((days) => days === query.get('days')) ?? '7';

  /** @type {{ days: number[], rows: EventRow[] }} */
  let recorded = { days: [], rows: [] };
  const chosen = () => recorded.rows.find(({ name }) => name === query.get('event')) ?? recorded.rows.at(0);
  const drawEvents = () => {
    plotDays(events, recorded.days, { name: '', values: [], ...chosen(), colour: EVENTS });
    table.show(recorded.rows, 'The game has recorded no events in this time.');
  };
  /** @param {EventRow} row */
  const chooser = (row) => {
    const onclick = () => {
      remember('event', row.name);
      drawEvents();
    };
    return html('button', { class: 'choice', 'aria-pressed': String(row === chosen()), onclick }, foreign(row.name));
  };
  /** @type {Table<EventRow>} */
  const table = new Table(
    (row) => row.name,
    [
      { title: 'Event', class: 'prose', show: chooser, order: (row) => row.name },
      {
        title: 'Today',
        class: 'number',
        show: (it) => count(it.values.at(-1) ?? 0),
        order: (it) => it.values.at(-1) ?? 0,
      },
      { title: 'Total', class: 'number', show: (row) => count(row.total), order: (row) => row.total },
      { title: 'Trend', class: 'number minor', show: (row) => sparkline(row.values, EVENTS) },
    ],
  );

  watch(30_000, async () => {
    const length = Number(range.value);
    /** @type {Stats} */
    const stats = await get(`stats?days=${length}`);
    const days = daysOf(stats, length);
    const accounts = new Map(stats.actives.map((it) => [Date.parse(it.day), it.accounts]));
    const values = days.map((day) => accounts.get(day) ?? 0);
    plotOnline(online, stats.online, days[0]);
    plotDays(actives, days, { name: 'accounts', colour: ACTIVES, values });
    recorded = { days, rows: eventRows(stats.events, days) };
    drawEvents();
    const peak = Math.max(0, ...stats.online.map(({ players }) => players));
    update(totals, figures({ 'Peak online': count(peak), 'Active today': count(values.at(-1) ?? 0) }));
  });
  return [
    heading('Statistics', totals, range),
    html(
      'div',
      { class: 'stack' },
      card([html('h2', {}, 'Players online'), faint('the peak of each interval, in UTC')], online.element),
      html(
        'div',
        { class: 'columns' },
        card('Daily active accounts', actives.element),
        card('Events a day', events.element),
      ),
      table.element,
    ),
  ];
}
