import { html, svg, update } from './dom.js';
import { empty, foreign } from './widgets.js';

/**
 * @typedef {object} Plot
 * @property {number[]} times In milliseconds, rising.
 * @property {{ name: string, colour: string, values: number[] }[]} series They are stacked, the first lowest.
 * @property {[number, number]} span
 * @property {number} [barMs] Draws bars, each centred on its time, in place of areas.
 * @property {number} [gapMs] Breaks the areas between points that are further apart.
 * @property {boolean} [isWhole] The values are counts.
 * @property {(ms: number) => string} timeText
 * @property {(value: number) => string} valueText
 */

const SIDE = 1000;
const STEPS = 4;
const MARK_SECONDS = [5, 15, 30, 60, 600, 1800, 3600, 4 * 3600, ...[1, 2, 7, 14, 60].map((days) => days * 86_400)];
const MARKS_MAX = 7;

/**
 * Round times at which to mark the time axis. None is at the very ends, where a label would not fit.
 * @param {[number, number]} span
 */
function roundTimes([from, to]) {
  const step = 1000 * (MARK_SECONDS.find((seconds) => (to - from) / seconds <= 1000 * MARKS_MAX) ?? 365 * 86_400);
  const margin = (to - from) / 25;
  const first = Math.ceil((from + margin) / step);
  return Array.from({ length: Math.floor((to - margin) / step) - first + 1 }, (_, at) => (first + at) * step);
}

/** The smallest round step for the value axis, such that `STEPS` of them reach the peak. @param {number} peak */
function stepFor(peak) {
  const power = 10 ** Math.floor(Math.log10(peak / STEPS));
  return power * ([1, 2, 3, 5].find((factor) => factor * power * STEPS >= peak) ?? 10);
}

/** @param {number[]} values @param {string} colour */
export function sparkline(values, colour) {
  const peak = Math.max(...values) || 1;
  const points = values.map((value, index) => `${index},${(1 - value / peak).toFixed(3)}`).join(' ');
  const viewBox = `0 0 ${Math.max(values.length - 1, 1)} 1`;
  const frame = { class: 'sparkline', viewBox, preserveAspectRatio: 'none', 'aria-hidden': 'true' };
  return svg('svg', frame, svg('polyline', { points, stroke: colour }));
}

/** Values over time. The pointer or the arrow keys choose the time whose values are written out. */
export class Chart {
  element;
  /** @type {Plot | undefined} */
  #plot;
  /** @type {number | undefined} */
  #chosenMs;

  /** @param {string} label */
  constructor(label) {
    const attributes = {
      class: 'chart',
      tabindex: 0,
      role: 'group',
      'aria-label': `${label}. Arrow keys move in time.`,
    };
    this.element = html('div', attributes, empty('Loading…'));

    this.element.onpointerleave = () => this.#choose(undefined);
    this.element.onblur = () => this.#choose(undefined);
    this.element.onpointermove = ({ clientX }) => {
      const box = this.element.querySelector('.plot')?.getBoundingClientRect();
      const [from, to] = this.#plot?.span ?? [0, 0];
      if (box) this.#choose(from + ((clientX - box.left) / box.width) * (to - from));
    };
    this.element.onkeydown = (event) => {
      const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
      const time = step && this.#plot?.times[this.#chosenIndex(this.#plot) + step];
      if (time) this.#choose(time);
    };
  }

  /** @param {Plot} plot @param {string} whenEmpty */
  show(plot, whenEmpty) {
    this.#plot = plot.times.length > 0 ? plot : undefined;
    if (this.#plot) this.#draw(plot);
    else update(this.element, empty(whenEmpty));
  }

  /** @param {number | undefined} ms */
  #choose(ms) {
    this.#chosenMs = ms;
    if (this.#plot) this.#draw(this.#plot);
  }

  /** @param {Plot} plot */
  #chosenIndex({ times }) {
    const distances = times.map((time) => Math.abs(time - (this.#chosenMs ?? times[times.length - 1])));
    return distances.indexOf(Math.min(...distances));
  }

  /** @param {Plot} plot */
  #draw(plot) {
    const { times, series, span, barMs, timeText, valueText } = plot;

    // The series are stacked, so each lies between one level and the next.
    const levels = [times.map(() => 0)];
    for (const { values } of series) levels.push(levels[levels.length - 1].map((below, at) => below + values[at]));
    const step = stepFor(Math.max(...levels[series.length], plot.isWhole ? STEPS : 0.004));
    const x = (/** @type {number} */ ms) => ((ms - span[0]) / (span[1] - span[0])) * SIDE;
    const y = (/** @type {number} */ value) => SIDE - (value / (step * STEPS)) * SIDE;

    const shapes = series.map(({ colour }, index) => {
      const lows = levels[index].map(y);
      const highs = levels[index + 1].map(y);
      const paths = barMs ? bars(times.map(x), lows, highs, x(span[0] + barMs)) : areas(plot, x, lows, highs);
      return svg('g', { color: colour }, paths);
    });

    const chosen = this.#chosenIndex(plot);
    const readings = series.map(({ name, colour, values }) =>
      html(
        'span',
        { class: 'pod', style: { '--pod': colour } },
        foreign(name),
        html('b', {}, valueText(values[chosen])),
      ),
    );

    const place = (/** @type {number} */ ms) => ({ left: `${(x(ms) / SIDE) * 100}%` });
    const marks = barMs
      ? times.filter((_, at) => (times.length - 1 - at) % Math.ceil(times.length / MARKS_MAX) === 0)
      : roundTimes(span);
    const ticks = Array.from({ length: STEPS + 1 }, (_, at) => html('span', {}, valueText(step * (STEPS - at))));

    update(
      this.element,
      html('p', { class: 'readings' }, html('time', {}, timeText(times[chosen])), readings),
      html('div', { class: 'values', 'aria-hidden': 'true' }, ticks),
      html(
        'div',
        { class: 'plot', 'aria-hidden': 'true' },
        svg('svg', { viewBox: `0 0 ${SIDE} ${SIDE}`, preserveAspectRatio: 'none' }, shapes),
        this.#chosenMs !== undefined && html('i', { style: place(times[chosen]) }),
        marks.map((ms) => html('span', { style: place(ms) }, timeText(ms))),
      ),
    );
  }
}

/** @param {number[]} xs @param {number[]} lows @param {number[]} highs @param {number} pitch */
function bars(xs, lows, highs, pitch) {
  const width = Math.min(pitch * 0.72, 80);
  const d = xs.map((x, at) => `M${x - width / 2},${lows[at]}V${highs[at]}h${width}V${lows[at]}z`).join('');
  return [svg('path', { class: 'bars', d })];
}

/** @param {Plot} plot @param {(ms: number) => number} x @param {number[]} lows @param {number[]} highs */
function areas({ times, gapMs = Infinity }, x, lows, highs) {
  /** @type {number[][]} The indices of each run of points that has no gap in it. */
  const runs = [];
  for (const [at, time] of times.entries()) {
    const continuesRun = at > 0 && time - times[at - 1] <= gapMs;
    if (continuesRun) runs[runs.length - 1].push(at);
    else runs.push([at]);
  }

  const trace = (/** @type {number[]} */ run, /** @type {number[]} */ ys) =>
    run.map((at) => `${x(times[at]).toFixed(1)},${ys[at].toFixed(1)}`).join('L');
  const fill = runs.map((run) => `M${trace(run, highs)}L${trace(run.toReversed(), lows)}z`).join('');
  // `h0` is a segment of no length, which makes a run of one point show as a dot.
  const line = runs.map((run) => `M${trace(run, highs)}h0`).join('');
  return [svg('path', { class: 'area', d: fill }), svg('path', { class: 'line', d: line })];
}
