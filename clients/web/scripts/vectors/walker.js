import assert from 'node:assert/strict';
import { seeded } from './random.js';
import { step } from './walker-reference.js';

const f32 = Math.fround;
/** How far an end may be from where geometry puts it, in metres. */
const TOLERANCE = 0.002;

/** A map has a row for each z, in which `#` is a wall. All that lies outside it is wall too. */
const OPEN = new Array(12).fill('............');
const PILLAR = OPEN.with(5, '.....#......');
const DOOR = OPEN.map((row, z) => (z === 5 ? row : '.....#......'));

function bitsOf(map) {
  const tiles = [...map.join('')];
  const bytes = Buffer.alloc(Math.ceil(tiles.length / 8));
  for (const [index, tile] of tiles.entries()) {
    if (tile !== '#') bytes[index >> 3] |= 1 << (index & 7);
  }
  return bytes.toString('hex');
}

/** A body is [x, z, radius]. A leg is a direction, its ticks, and its end where geometry gives one. */
function walk(name, { map = OPEN, speed = 6, radius = 0.4, tickHz = 60, bodies = [], start }, ...legs) {
  const world = {
    speed: f32(speed),
    radius: f32(radius),
    seconds: f32(1 / tickHz),
    isOpen: (x, z) => map[z]?.[x] === '.',
    bodies: bodies.map(([x, z, size]) => ({ centre: [f32(x), f32(z)], radius: f32(size) })),
  };

  let at = start.map(f32);
  const walked = [];
  for (const [heading, ticks, wanted] of legs) {
    const direction = heading.map(f32);
    for (let tick = 0; tick < ticks; tick++) at = step(world, at, direction);
    if (wanted) {
      const miss = Math.hypot(at[0] - wanted[0], at[1] - wanted[1]);
      assert.ok(miss < TOLERANCE, `${name}: it ends at ${at}, and not at ${wanted}`);
    }
    walked.push({ direction, ticks, end: at });
  }

  return {
    name,
    speed: world.speed,
    radius: world.radius,
    tick_hz: tickHz,
    width: map[0].length,
    walkable: bitsOf(map),
    bodies: world.bodies,
    start: start.map(f32),
    legs: walked,
  };
}

function randomWalk(seed, options) {
  const random = seeded(seed);
  const isWall = (x, z) => random() < 0.15 && Math.hypot(x - 6, z - 6) > 1.5;
  const map = OPEN.map((row, z) => Array.from(row, (_, x) => (isWall(x, z) ? '#' : '.')).join(''));
  const bodies = Array.from({ length: 4 }, () => [2 + 8 * random(), 2 + 8 * random(), 0.2 + 0.5 * random()]);
  const legs = Array.from({ length: 12 }, () => [[2 * random() - 1, 2 * random() - 1], Math.ceil(50 * random())]);
  return walk(`random walk ${seed}`, { map, bodies, start: [6.5, 6.5], ...options }, ...legs);
}

export const walker = [
  walk('open ground', { start: [2, 2] }, [[1, 0], 60, [8, 2]], [[-0.6, 0.8], 30, [6.2, 4.4]], [[0, 0], 5, [6.2, 4.4]]),
  walk('a short direction is slower', { start: [2, 2], tickHz: 20 }, [[0.5, 0], 20, [5, 2]], [[0, 1e-30], 3, [5, 2]]),
  walk('a long direction is no faster', { start: [2, 2] }, [[30, 40], 60, [5.6, 6.8]], [[3e38, 0], 10, [6.6, 6.8]]),
  walk('it slides along a wall, and does not catch on joints', { start: [0.5, 1] }, [[0.6, -0.8], 120, [7.7, 0.4]]),
  walk('it stops in inner corners', { start: [2, 1] }, [[-1, -1], 60, [0.4, 0.4]], [[1, 0.9], 300, [11.6, 11.6]]),
  walk('it is pushed round an outer corner', { map: PILLAR, start: [3, 4.8] }, [[1, 0], 21], [[1, 0], 120]),
  walk('it stops at an outer corner that it meets head on', { map: PILLAR, start: [3, 3] }, [
    [1, 1],
    60,
    [5 - 0.4 * Math.SQRT1_2, 5 - 0.4 * Math.SQRT1_2],
  ]),
  walk('it passes a gap', { map: DOOR, start: [3, 5.5] }, [[1, 0], 60, [9, 5.5]], [[-1, 0.1], 60]),
  walk('it passes a gap of just its width', { map: DOOR, radius: 0.5, start: [3, 5.5] }, [[1, 0], 60, [9, 5.5]]),
  walk('a gap is too narrow', { map: DOOR, radius: 0.6, start: [3, 5.5] }, [[1, 0], 60], [[1, 0.2], 30]),
  walk('no speed takes it through a wall', { map: DOOR, speed: 500, start: [1, 2] }, [[1, 0], 3, [4.6, 2]]),
  walk('a step is at most 32 radii long', { speed: 900, radius: 0.1, start: [1, 2] }, [[1, 0], 1, [4.2, 2]]),
  walk('the radius is at least 0.05', { radius: 0, start: [1, 1] }, [[-1, 0], 30, [0.05, 1]]),
  walk('the radius is at most 4', { radius: 9, start: [6, 6] }, [[1, 0], 60, [8, 6]]),
  walk('no speed takes it through a body', { speed: 500, bodies: [[6, 2, 0.5]], start: [1, 2] }, [[1, 0], 3, [5.1, 2]]),
  walk('it slides round a body', { bodies: [[4, 6.2, 0.5]], tickHz: 240, start: [2, 6] }, [[1, 0], 70], [[1, 0], 170]),
  walk('it wedges between a body and a wall', { bodies: [[5, 1.2, 0.5]], start: [2, 0.4] }, [[1, 0], 60]),
  walk(
    'it gets out of a body, and no further in',
    { bodies: [[8.3, 6, 0.4]], start: [8, 6] },
    [[1, 0], 30, [8, 6]],
    [[-1, 0], 30, [5, 6]],
    [[1, 0], 60, [7.5, 6]],
  ),
  walk('it leaves the very centre of a body', { bodies: [[6, 6, 0.4]], start: [6, 6] }, [[0, 1], 30, [6, 9]]),
  walk(
    'it gets out of a wall that it overlaps, and no further in',
    { start: [0.2, 6] },
    [[-1, 0], 10, [0.2, 6]],
    [[1, 0], 10, [1.2, 6]],
  ),
  walk('it walks out of a wall that its centre is in', { map: PILLAR, start: [5.55, 5.5] }, [[1, 0], 30, [8.55, 5.5]]),
  randomWalk(1, { radius: 0.45 }),
  randomWalk(2, { speed: 37.3, radius: 0.13, tickHz: 20 }),
  randomWalk(3, { speed: 11.1, radius: 0.7, tickHz: 30 }),
];
