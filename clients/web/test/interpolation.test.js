import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Track } from '../sdk/interpolation.js';
import { Timeline } from '../sdk/timeline.js';
import { vectors } from './support/vectors.js';

const TICK_MS = 50;

/** An entity first seen at tick 0, with frames that arrive on time unless told otherwise. */
function watch(pose = {}, tickHz = 20) {
  const timeline = new Timeline({ tickHz, precision: 1 });
  timeline.observe(0, 0);
  const track = new Track(timeline, { x: 0, y: 0, z: 0, facing: 0, ...pose });
  const frame = (tick, move, nowMs = (tick * 1000) / tickHz) => {
    timeline.observe(tick, nowMs);
    if (move) track.move({ dx: 0, dy: 0, dz: 0, ...move });
  };

  /** Draws at each of the times, each in a synchronous run of its own. */
  async function drawn(axis, ...times) {
    const values = [];
    for (const nowMs of times) values.push(await Promise.resolve().then(() => track.at(nowMs)[axis]));
    return values;
  }
  return { track, frame, drawn };
}

for (const { name, tick_hz, steps } of vectors('playback')) {
  test(`playback: ${name}`, () => {
    const timeline = new Timeline({ tickHz: tick_hz, precision: 1 });
    for (const { at_ms, frame_tick, drawn_tick } of steps) {
      if (frame_tick === undefined) assert.ok(Math.abs(timeline.advance(at_ms) - drawn_tick) < 1e-6, `at ${at_ms} ms`);
      else timeline.observe(frame_tick, at_ms);
    }
  });
}

test('playback is two ticks behind, and between poses', async () => {
  const { track, frame, drawn } = watch();
  for (const tick of [1, 2, 3]) frame(tick, { dx: 10 });
  assert.equal(track.newest.x, 30);
  assert.deepEqual(await drawn('x', 150, 175, 200), [10, 15, 20]);
});

test('an entity that stood still starts when it moved, not before', async () => {
  const { frame, drawn } = watch();
  for (let tick = 1; tick < 100; tick++) frame(tick);
  frame(100, { dz: 10 });
  assert.deepEqual(await drawn('z', 100 * TICK_MS, 101 * TICK_MS, 101.5 * TICK_MS), [0, 0, 5]);
});

test('playback waits for a late frame and does not go back after it', async () => {
  const { track, frame, drawn } = watch();
  frame(1, { dx: 10 });
  assert.equal(track.at(2000).x, 10);
  frame(2, { dx: 10 }, 2000);
  assert.deepEqual(await drawn('x', 2000, 2075, 2100), [10, 15, 20]);
});

test('playback follows ticks that were rolled back', () => {
  const { track, frame } = watch();
  for (let tick = 1; tick < 100; tick++) frame(tick);
  frame(100, { dx: 10 });
  assert.equal(track.at(5100).x, 10);
  frame(80, { dx: -7 }, 5150);
  assert.equal(track.at(5150).x, 3);
});

test('a track keeps its last 32 poses', async () => {
  const { frame, drawn } = watch();
  for (let tick = 1; tick <= 70; tick++) frame(tick, { dx: 10 });
  assert.deepEqual(await drawn('x', 10 * TICK_MS, 41.5 * TICK_MS, 65.5 * TICK_MS, 80 * TICK_MS), [390, 395, 635, 700]);
});

for (const tickHz of [60, 240]) {
  test(`at ${tickHz} Hz a track keeps a second of poses, which is twice the longest delay`, () => {
    const { track, frame } = watch({}, tickHz);
    for (let tick = 1; tick <= 3 * tickHz; tick++) frame(tick, { dx: 1 });
    assert.ok(Math.abs(track.at(2000 + 2500 / tickHz).x - (2 * tickHz + 0.5)) < 1e-6);
  });
}

test('a turn takes the short way round', () => {
  const { track, frame } = watch({ facing: 224 });
  frame(1, { facing: 32 });
  assert.equal(track.at(125).facing, 0);
  assert.equal(track.newest.facing, Math.PI / 4);
});

test('coordinates wrap at 32 bits', () => {
  const { track, frame } = watch({ x: 2 ** 31 - 1 });
  frame(1, { dx: 1 });
  assert.equal(track.newest.x, -(2 ** 31));
});
