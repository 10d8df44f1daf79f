import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Walker, Walls } from '../sdk/index.js';
import { unhex, vectors } from './support/vectors.js';

const OPEN = { isWalkable: () => true };

for (const { name, speed, radius, tick_hz, width, walkable, bodies, start, legs } of vectors('walker')) {
  test(`walker: ${name}`, () => {
    const walker = new Walker({ speed, radius });
    const walls = new Walls(width, unhex(walkable), new Uint8Array());
    const circles = bodies.map(({ centre: [x, z], radius }) => ({ x, z, radius }));

    let at = { x: start[0], y: 7, z: start[1] };
    for (const { direction, ticks, end } of legs) {
      const [x, z] = direction;
      for (let tick = 0; tick < ticks; tick++) at = walker.step(at, { x, z }, 1 / tick_hz, walls, circles);
      assert.deepEqual(at, { x: end[0], y: 7, z: end[1] });
    }
  });
}

test('a step rounds all that it takes to f32', () => {
  function walk(round) {
    const walker = new Walker({ speed: round(6.1), radius: round(0.45) });
    const bodies = [{ x: round(1.3), z: round(0.3), radius: round(0.3) }];
    const direction = { x: round(0.7), z: round(0.1) };
    const path = [{ x: round(0.1), y: 0, z: round(0.1) }];
    while (path.length < 60) path.push(walker.step(path.at(-1), direction, round(1 / 60), OPEN, bodies));
    return path.slice(1);
  }
  assert.deepEqual(walk(Number), walk(Math.fround));
});

test('a direction that is not finite moves nothing, and a position far outside any grid stays', () => {
  const walker = new Walker({ speed: 6, radius: 0.4 });
  const start = { x: 1, y: 2, z: 3 };
  for (const x of [NaN, Infinity, 1e39]) assert.deepEqual(walker.step(start, { x, z: 1 }, 1, OPEN), start);

  const far = { x: 2 ** 100, y: 0, z: -(2 ** 100) };
  assert.deepEqual(walker.step(far, { x: 1, z: 0 }, 1, OPEN), far);
});
