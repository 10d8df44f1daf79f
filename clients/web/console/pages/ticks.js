import { Chart, sparkline } from '../chart.js';
import { PALETTE, colourOf, assignColours } from '../colours.js';
import { html, update } from '../dom.js';
import { byName, clock, count, millis, percent, sum } from '../format.js';
import { Table } from '../table.js';
import { HISTORY_MS, Timings, rates } from '../timings.js';
import { card, faint, heading, meter, options } from '../widgets.js';

/** @import { Page } from '../shell.js' */
/** @import { SystemTime } from '../types.js' */
/** @typedef {ReturnType<typeof rates> & { name: string, colour: string, history: number[] }} Row */

const PAUSE_MS = 2000;
const AVERAGED_INTERVALS = 5;
const WAITING = 'Measuring…';

/** @param {string} title @param {string} run @returns {Table<Row>} */
const rateTable = (title, run) =>
  new Table(
    (row) => row.name,
    [
      {
        title,
        show: ({ name, colour }) => html('span', { class: 'pod', style: { '--pod': colour } }, name),
        order: (row) => row.name,
      },
      {
        title: `Time a ${run}`,
        class: 'number',
        show: (it) => millis(it.secondsPerRun),
        order: (it) => it.secondsPerRun,
      },
      {
        title: `${run.replace(/./, (first) => first.toUpperCase())}s a second`,
        class: 'number minor',
        show: (row) => count(row.runsPerSecond),
        order: (row) => row.runsPerSecond,
      },
      { title: 'Share of a core', class: 'number', show: (it) => meter(it.cores, it.colour), order: (it) => it.cores },
      { title: 'Trend', class: 'number minor', show: (row) => sparkline(row.history, row.colour) },
    ],
  );

/** @type {Page} */
export function ticksPage({ query, get, watch, remember }) {
  /** @type {Timings<SystemTime>} */
  const timings = new Timings((row) => row.system);
  const chart = new Chart('The share of a core that each system takes');
  const bySystem = rateTable('System', 'run');
  const byPod = rateTable('Pod', 'step');
  let pod = query.get('pod') ?? '';
  /** @type {SystemTime[]} */
  let totals = [];
  const onchange = () => {
    pod = choice.value;
    remember('pod', pod);
    draw();
  };
  const choice = html('select', { 'aria-label': 'Pod', onchange });

  /** @param {string} name @param {string} colour @param {(row: SystemTime) => boolean} matches @returns {Row} */
  const measure = (name, colour, matches) => ({
    name,
    colour,
    ...rates(timings.intervals.slice(-AVERAGED_INTERVALS), matches),
    history: timings.intervals.map((interval) => rates([interval], matches).cores),
  });

  function draw() {
    const isChosen = (/** @type {SystemTime} */ row) => !pod || row.pod === pod;
    const pods = [...new Set(totals.map((row) => row.pod))].sort(byName);
    const names = [...new Set(totals.flatMap((row) => row.system ?? []))].sort(byName);
    const systems = names
      .map((name, at) => measure(name, PALETTE[at % PALETTE.length], (it) => isChosen(it) && it.system === name))
      .filter(({ name }) => totals.some((row) => isChosen(row) && row.system === name));
    const steps = measure('', '', (row) => isChosen(row) && row.system === null);
    const rest = steps.history.map((whole, at) => Math.max(whole - sum(systems, (it) => it.history[at]), 0));

    const times = timings.intervals.map(({ atMs }) => atMs);
    const isReady = times.length > 0;
    const nowMs = times.at(-1) ?? 0;
    const series = [
      ...systems.map(({ name, colour, history }) => ({ name, colour, values: history })),
      { name: 'the rest of the step', colour: '#8590a0', values: rest },
    ];
    const spanMs = Math.min(Math.max(nowMs - times[0], 10 * PAUSE_MS), HISTORY_MS);
    chart.show({ times, series, span: [nowMs - spanMs, nowMs], timeText: clock, valueText: percent }, WAITING);

    bySystem.show(
      isReady ? systems.sort((a, b) => b.cores - a.cores) : [],
      isReady ? 'No system has run here.' : WAITING,
    );
    const wholes = pods.map((name) => measure(name, colourOf(name), (it) => it.pod === name && it.system === null));
    byPod.show(isReady ? wholes : [], WAITING);

    update(choice, options([...new Set(['', ...pods, pod])].map((name) => [name, name || 'All pods'])));
    choice.value = pod;
  }

  watch(PAUSE_MS, async () => {
    /** @type {SystemTime[]} */
    const rows = await get('systems');
    timings.take(rows, Date.now());
    if (rows.some((row) => totals.every((known) => known.pod !== row.pod))) assignColours(await get('pods'));
    totals = rows;
    draw();
  });
  const period = () => faint(`mean of the last ${(AVERAGED_INTERVALS * PAUSE_MS) / 1000} s`);
  return [
    heading('Tick time', choice),
    html(
      'div',
      { class: 'stack' },
      card('Share of a core', chart.element),
      card([html('h2', {}, 'By system'), period()], bySystem.element),
      card([html('h2', {}, 'Whole steps, by pod'), period()], byPod.element),
    ),
  ];
}
