import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Timeline, Track } from '../sdk/interpolation.js';

const TICK_MS = 50;

/** An entity first seen at tick 0, with frames that arrive on time unless told otherwise. */
function watch(pose = {}) {
  const timeline = new Timeline({ tickHz: 20, precision: 1 });
  timeline.observe(0, 0);
  const track = new Track(timeline, { x: 0, y: 0, z: 0, facing: 0, ...pose });
  const frame = (tick, move, nowMs = tick * TICK_MS) => {
    timeline.observe(tick, nowMs);
    if (move) track.move({ dx: 0, dy: 0, dz: 0, ...move });
  };
  return { track, frame };
}

test('playback is two ticks behind, and between poses', () => {
  const { track, frame } = watch();
  for (const tick of [1, 2, 3]) frame(tick, { dx: 10 });
  assert.equal(track.newest.x, 30);
  assert.deepEqual(
    [150, 175, 200].map((nowMs) => track.at(nowMs).x),
    [10, 15, 20],
  );
});

test('an entity that stood still starts when it moved, not before', () => {
  const { track, frame } = watch();
  frame(100, { dz: 10 });
  assert.deepEqual(
    [100, 101, 101.5].map((tick) => track.at(tick * TICK_MS).z),
    [0, 0, 5],
  );
});

test('playback waits for a late frame and does not go back after it', () => {
  const { track, frame } = watch();
  frame(1, { dx: 10 });
  assert.equal(track.at(2000).x, 10);
  frame(2, { dx: 10 }, 2000);
  assert.deepEqual(
    [2000, 2075, 2100].map((nowMs) => track.at(nowMs).x),
    [10, 15, 20],
  );
});

test('playback follows ticks that were rolled back', () => {
  const { track, frame } = watch();
  frame(100, { dx: 10 });
  assert.equal(track.at(5100).x, 10);
  frame(80, { dx: -7 }, 5150);
  assert.equal(track.at(5150).x, 3);
});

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
