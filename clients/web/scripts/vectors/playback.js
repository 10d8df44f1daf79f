import assert from 'node:assert/strict';
import { seeded } from './random.js';

/** The rules for playback, in seconds. Fills in the tick of each draw. */
function play(tickHz, events) {
  const delayMax = Math.max(12, tickHz / 2);
  let newest;
  let newestAt;
  let jitter = 0;
  let delay = 2;
  let drawn = -Infinity;

  const steps = [];
  for (const { atMs, tick } of events) {
    const now = atMs / 1000;
    if (tick === undefined) {
      drawn = Math.min(newest, Math.max(drawn, newest + (now - newestAt) * tickHz - delay));
      steps.push({ at_ms: atMs, drawn_tick: Number(drawn.toFixed(8)) });
      continue;
    }

    if (newest === undefined) {
      newestAt = now;
    } else {
      const gap = tick - newest;
      const lateness = now - (newestAt + gap / tickHz);
      if (Math.abs(lateness) > 0.5) {
        newestAt = now;
      } else {
        newestAt = now - 0.9 * lateness;
        jitter = (15 * jitter + Math.abs(lateness)) / 16;
      }
      const wanted = Math.min(delayMax, Math.max(2, gap + Math.max(1, 3 * jitter * tickHz)));
      delay = Math.max(wanted, delay - gap / 10);
    }
    newest = tick;
    steps.push({ at_ms: atMs, frame_tick: tick });
  }
  return steps;
}

const FIRST_TICK = 1000;

/**
 * `gaps` are the ticks from each frame to the next, and `lateMs(index)` is how late a frame is. Frames keep their
 * order, as on TCP. `check` gets the delay of each draw, in ticks behind a frame that is on time.
 */
function scenario(name, { tickHz, gaps, drawEveryMs, lateMs = () => 0, check }) {
  const frames = [{ atMs: 0, tick: FIRST_TICK }];
  for (const [index, gap] of gaps.entries()) {
    const last = frames.at(-1);
    const tick = last.tick + gap;
    const atMs = ((tick - FIRST_TICK) * 1000) / tickHz + lateMs(index);
    frames.push({ atMs: Math.max(last.atMs, Number(atMs.toFixed(3))), tick });
  }

  const draws = [];
  for (let atMs = 1; atMs < frames.at(-1).atMs; atMs += drawEveryMs) draws.push({ atMs });
  const events = [...frames, ...draws].sort((one, other) => one.atMs - other.atMs);

  const steps = play(tickHz, events);
  const drawn = steps.filter((step) => 'drawn_tick' in step);
  const delays = drawn.map((step) => FIRST_TICK + (step.at_ms * tickHz) / 1000 - step.drawn_tick);
  assert.ok(check(delays), `${name}: the delays are ${delays}`);
  return { name, tick_hz: tickHz, steps };
}

const repeated = (count, gap) => new Array(count).fill(gap);
const isNear = (value, wanted) => Math.abs(value - wanted) < 0.001;
const random = seeded(1);

export const playback = [
  scenario('steady frames are drawn two ticks behind', {
    tickHz: 20,
    gaps: repeated(6, 1),
    drawEveryMs: 35,
    check: (delays) => delays.every((delay) => isNear(delay, 2)),
  }),
  scenario('the delay grows with jitter, and shrinks when the jitter has gone', {
    tickHz: 60,
    gaps: repeated(90, 1),
    drawEveryMs: 47,
    lateMs: (index) => (index < 35 ? random() * 70 : 0),
    check: (delays) => Math.max(...delays) > 4.5 && Math.abs(delays.at(-1) - 2) < 0.1,
  }),
  scenario('skipped ticks raise the delay at once, and it falls by a tenth of a tick for each tick', {
    tickHz: 20,
    gaps: [1, 1, 4, 4, 4, ...repeated(8, 2), ...repeated(20, 1)],
    drawEveryMs: 90,
    check: (delays) => isNear(Math.max(...delays), 5) && isNear(delays.at(-1), 2),
  }),
  scenario('the delay is at most 12 ticks at a low rate', {
    tickHz: 10,
    gaps: [20, ...repeated(10, 2)],
    drawEveryMs: 490,
    check: (delays) => isNear(delays.at(-1), 12 - 1.8),
  }),
  scenario('the delay is at most half a second at a high rate', {
    tickHz: 240,
    gaps: [240, ...repeated(6, 40)],
    drawEveryMs: 330,
    check: (delays) => isNear(delays.at(-1), 120 - 20),
  }),
  scenario('playback waits through a short stall, whose frames then come at once', {
    tickHz: 20,
    gaps: repeated(18, 1),
    drawEveryMs: 60,
    lateMs: (index) => (index === 3 ? 320 : 0),
    check: (delays) => Math.max(...delays) > 6,
  }),
  scenario('after a long stall of the server, playback follows the new times at once', {
    tickHz: 20,
    gaps: repeated(10, 1),
    drawEveryMs: 110,
    lateMs: (index) => (index < 3 ? 0 : 900),
    check: (delays) => isNear(delays.at(-1), 18 + 2),
  }),
];
