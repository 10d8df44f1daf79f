// Everything that lies under the actors. It is painted once for each chunk, so it can afford detail.
import { contours, coverage, eachTile, grow } from './contour.js';
import { DECOR, TEXTURES } from './decor.js';
import { dice, noise, pick } from './noise.js';
import { UNITS } from './pen.js';
import { propAt } from './props.js';
import { DECORATED, LIQUID, ROAD, TREE, WALL } from './terrain.js';
import { paintCliffs } from './walls.js';

/** @import { Area } from './contour.js' */
/** @import { Pen } from './pen.js' */
/** @import { Terrain } from './terrain.js' */

/** @param {Pen} pen In art units, with the zone's corner at the origin. @param {Terrain} terrain @param {Area} chunk */
export function paintGround(pen, terrain, chunk) {
  // The area is widened, because what stands just outside the chunk reaches into it.
  const area = grow(chunk, 1);
  paintSoil(pen, terrain, area);
  paintRoads(pen, terrain, area);
  paintPools(pen, terrain, area);
  paintBridges(pen, terrain, area);
  paintDecor(pen, terrain, area);
  paintShadows(pen, terrain, grow(chunk, 2));
  if (terrain.theme.cliffs) paintCliffs(pen, terrain, area);
}

/**
 * @param {Pen} pen
 * @param {Area} area
 * @param {number} count
 * @param {number} salt
 * @param {(roll: () => number, x: number, z: number) => void} draw
 */
function scatter(pen, area, count, salt, draw) {
  eachTile(area, (column, row) => {
    const roll = dice(column, row, salt);
    for (let index = 0; index < count; index++) {
      const x = column + roll();
      const z = row + roll();
      pen.at(x * UNITS, z * UNITS, 0, () => draw(roll, x, z));
    }
  });
}

/** @param {Pen} pen @param {Terrain} terrain @param {Area} area */
function paintSoil(pen, terrain, area) {
  const { theme } = terrain;
  const patches = contours(
    area,
    (x, z) => noise(x / 5, z / 4) + noise(x / 1.4, z / 1.1, 1) * 0.3 + noise(x * 2.5, z * 3, 2) * 0.07,
  );
  const levels = [-2, -0.42, 0.15, 0.62];
  for (const [index, level] of levels.entries()) pen.shape(patches(level), theme.ground[index]);
  scatter(pen, area, 2, 1, (roll) => TEXTURES[theme.texture](pen, theme, roll));
  const woods = coverage(area, (column, row) => terrain.tile(column, row) === TREE);
  if (!woods) return;
  const gloom = contours(area, (x, z) => woods(x, z) + noise(x * 2, z * 2, 3) * 0.08);
  pen.shape(gloom(0.7), theme.shadow);
}

/** @param {Pen} pen @param {Terrain} terrain @param {Area} area */
function paintRoads(pen, terrain, area) {
  const {
    road: [edge, surface, stone],
    paved,
  } = terrain.theme;
  const road = coverage(area, (column, row) => terrain.tile(column, row) === ROAD);
  if (!road) return;
  const above = contours(area, (x, z) => road(x, z) + noise(x * 2.2, z * 2.2, 4) * 0.11);
  pen.faded(0.6, () => pen.shape(above(0.25), edge));
  pen.shape(above(0.4), surface);
  if (paved) {
    eachTile(area, (column, row) => {
      const roll = dice(column, row, 2);
      for (const [dx, dz] of [
        [0, 0],
        [0.5, 0],
        [0.25, 0.5],
        [0.75, 0.5],
      ]) {
        if (road(column + dx + 0.25, row + dz + 0.25) < 0.5 || roll() < 0.1) continue;
        const x = (column + dx) * UNITS;
        const y = (row + dz) * UNITS;
        pen.box(x + 1, y + 2.5, 18, 17, '#00000026', 4);
        pen.faded(0.5 + roll() * 0.5, () => pen.box(x + 1, y + 1, 18, 17, stone, 4));
      }
    });
    return;
  }
  const worn = contours(area, (x, z) => road(x, z) + noise(x * 1.1, z * 1.5, 5) * 0.3);
  pen.faded(0.35, () => pen.shape(worn(0.95), stone));
  scatter(pen, area, 3, 3, (roll, x, z) => {
    if (road(x, z) < 0.55) return;
    const size = 1 + roll() ** 3 * 3.5;
    pen.oval(0.4, 1, size, size * 0.65, '#00000024');
    pen.oval(0, 0, size, size * 0.65, stone);
  });
}

/** @param {Pen} pen @param {Terrain} terrain @param {Area} area */
function paintPools(pen, terrain, area) {
  const {
    liquid,
    pool: [shore, bank, rim, shallows, depths],
  } = terrain.theme;
  const isWet = (/** @type {number} */ column, /** @type {number} */ row) =>
    terrain.tile(column, row) === LIQUID || terrain.bridge(column, row) !== undefined;
  const wet = coverage(area, isWet);
  if (!wet) return;
  const above = contours(area, (x, z) => wet(x, z) + noise(x * 1.6, z * 1.6, 6) * 0.07);
  const deep = contours(area, (x, z) => {
    const around = wet(x - 0.9, z) + wet(x + 0.9, z) + wet(x, z - 0.9) + wet(x, z + 0.9);
    return around / 4 + noise(x * 0.9, z * 1.2, 7) * (liquid === 'lava' ? 0.3 : 0.12);
  });
  const surface = above(0.42);
  pen.shape(above(0.14), shore);
  pen.shape(surface, bank);
  // The liquid lies lower than the ground, which bares the far bank.
  pen.inside(surface, () => {
    pen.ctx.translate(0, 6);
    pen.shape(surface, rim);
    pen.shape(above(0.53), shallows);
    pen.faded(0.5, () => pen.shape(deep(0.7), depths));
    pen.shape(deep(0.88), depths);
  });
  scatter(pen, area, 1, 4, (roll, x, z) => {
    if (wet(x, z) < 0.92) return;
    if (liquid === 'ice') {
      pen.at(0, 0, roll() * 3, () => pen.line('M-16 3L-6-2L3 2L15-3M3 2L6 11', '#ffffff80', 1));
    } else if (liquid === 'lava') {
      if (roll() < 0.25) pen.at(0, 0, roll() - 0.5, () => pen.shape('M-8 0L-4-4L5-4L8 1L1 4Z', bank, rim));
    } else if (roll() < 0.16) {
      pen.oval(1, 2, 7, 4.4, '#00203033');
      pen.shape('M0 0L6.5-2A7 4.6 0 1 0 7 1Z', '#5fae55');
      if (roll() < 0.4) pen.sparkle(-1, -2, 4.5, '#ffd9ea');
    }
  });
  if (liquid !== 'lava') return;
  eachTile(grow(area, 1), (column, row) => {
    if (isWet(column, row)) pen.glow((column + 0.5) * UNITS, (row + 0.5) * UNITS, 78, '#ff7a1f', 0.16);
  });
}

/** @param {Pen} pen @param {Terrain} terrain @param {Area} area */
function paintBridges(pen, terrain, area) {
  const { liquid, stone } = terrain.theme;
  const [dark, ...planks] =
    liquid === 'lava' ? [stone[0], stone[2], stone[3]] : ['#553823', '#b98852', '#a97946', '#c4955e'];
  eachTile(area, (column, row) => {
    const way = terrain.bridge(column, row);
    if (!way) return;
    const roll = way === 'east' ? dice(column, 0, 5) : dice(0, row, 5);
    pen.at((column + 0.5) * UNITS, (row + 0.5) * UNITS, way === 'east' ? 0 : Math.PI / 2, () => {
      // The deck overhangs its tile, to land on the bank.
      pen.box(-30, -20, 60, 40.5, dark);
      for (let x = -30; x < 30; x += 10) pen.box(x + 0.6, -20, 8.8, 40.5, pick(planks, roll()));
      for (const side of [-1, 1]) {
        if ((way === 'east' ? terrain.tile(column, row + side) : terrain.tile(column - side, row)) !== LIQUID) continue;
        pen.box(-20, side * 23 - 3, 40, 8, '#00000033');
        pen.box(-30, side * 19 - 2.5, 60, 5, dark);
        pen.oval(0, side * 19, 3.4, 3.4, planks[0], dark);
      }
    });
  });
}

/** @param {Pen} pen @param {Terrain} terrain @param {Area} area */
function paintDecor(pen, terrain, area) {
  const { theme } = terrain;
  eachTile(area, (column, row) => {
    const tile = terrain.tile(column, row);
    const roll = dice(column, row, 6);
    const count = tile === DECORATED ? 2 + Math.floor(roll() * 2) : Number(tile === '.' && roll() < 0.04);
    const paint = DECOR[pick(theme.decor, roll())];
    for (let index = 0; index < count; index++) {
      pen.at((column + 0.1 + roll() * 0.8) * UNITS, (row + (index + 0.8) / (count + 0.4)) * UNITS, 0, () => {
        const size = 0.8 + roll() * 0.4;
        pen.ctx.scale(size, size);
        paint(pen, theme, roll);
      });
    }
  });
}

/** @param {Pen} pen @param {Terrain} terrain @param {Area} area */
function paintShadows(pen, terrain, area) {
  const { theme } = terrain;
  // One path, so that shadows do not darken where they overlap.
  const shade = new Path2D();
  eachTile(area, (column, row) => {
    const prop = propAt(terrain, column, row);
    if (!prop) return;
    const x = prop.x * UNITS;
    const y = prop.z * UNITS;
    if (terrain.tile(column, row) === WALL) {
      shade.rect(x - 20, y - 32, 54, 43);
      return;
    }
    if (prop.light) pen.glow(x, y, 70, prop.light, 0.3);
    shade.moveTo(x + prop.spread * 1.3, y + 1);
    shade.ellipse(x + prop.spread * 0.3, y + 1, prop.spread, prop.spread * 0.48, 0, 0, Math.PI * 2);
  });
  pen.shape(shade, theme.shadow);
}
