import { eachTile } from './contour.js';
import { hash } from './noise.js';
import { UNITS } from './pen.js';
import { LIQUID } from './terrain.js';

/** @import { Area } from './contour.js' */
/** @import { Pen } from './pen.js' */
/** @import { Terrain } from './terrain.js' */

/** The particles repeat every so many metres. They are placed in the world, so they do not move with the camera. */
const PATCH = 40;

/** @param {Pen} pen In art units. @param {Terrain} terrain @param {Area} area @param {number} time */
export function drawRipples(pen, terrain, area, time) {
  const { liquid } = terrain.theme;
  eachTile(area, (column, row) => {
    if (terrain.tile(column, row) !== LIQUID || terrain.tile(column, row - 1) !== LIQUID) return;
    const life = (time * 0.3 + hash(column, row, 20)) % 1;
    if (life > 0.6) return;
    const swell = Math.sin((life / 0.6) * Math.PI);
    const x = (column + 0.35 + hash(column, row, 21) * 0.3) * UNITS;
    const y = (row + hash(column, row, 22) * 0.6) * UNITS;
    if (liquid === 'ice') pen.sparkle(x, y, swell * 4, '#ffffff');
    else if (liquid === 'lava') pen.faded(swell, () => pen.ring(x, y, 1 + life * 11, 1 + life * 7, '#ffe98a', 1.4));
    else
      pen.faded(swell * 0.6, () =>
        pen.at(x + life * 8, y, 0, () => pen.line('M-10 0q2.5 2.5 5 0q2.5 2.5 5 0', '#ffffff', 1.3)),
      );
  });
}

/** @param {Pen} pen In art units. @param {Terrain} terrain @param {Area} area @param {number} time */
export function drawMotes(pen, terrain, area, time) {
  const { colour, count, size, wind, glows } = terrain.theme.motes;
  const wrap = (/** @type {number} */ value, /** @type {number} */ start) =>
    start + ((((value - start) % PATCH) + PATCH) % PATCH);
  for (let index = 0; index < count * 3; index++) {
    const pace = 0.6 + hash(index, 0) * 0.8;
    const x = wrap(hash(index, 1) * PATCH + wind[0] * pace * time + Math.sin(time * pace + index) * 0.4, area.left);
    const z = wrap(hash(index, 2) * PATCH + wind[1] * pace * time + Math.cos(time * 0.7 + index) * 0.3, area.top);
    if (x > area.right || z > area.bottom) continue;
    pen.faded(0.6 + Math.sin(time * 1.7 + index) * 0.35, () => {
      if (glows) pen.glow(x * UNITS, z * UNITS, size * 7, colour, 0.6);
      pen.oval(x * UNITS, z * UNITS, size * pace, size * pace, colour);
    });
  }
}
