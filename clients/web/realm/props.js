// Scenery that stands up, and so is sorted among the actors.
import { dice, hash, pick } from './noise.js';
import { TURN } from './pen.js';
import { ROCK, TREE, WALL } from './terrain.js';
import { paintMasonry } from './walls.js';

/** @import { Painter } from './decor.js' */
/** @import { Pen } from './pen.js' */
/** @import { Terrain } from './terrain.js' */

/**
 * @typedef {object} Prop
 * @property {number} x
 * @property {number} z
 * @property {string} look Props with the same look share a sprite.
 * @property {number} reach Half its width, in art units.
 * @property {number} height
 * @property {number} spread The radius of its shadow.
 * @property {string} [light]
 * @property {(pen: Pen) => void} paint
 */
/** @typedef {(pen: Pen, theme: Parameters<Painter>[1], roll: () => number, leaves: string[]) => void} TreePainter */

const VARIANTS = 12;
const BARK = ['#35231f', '#6b4630', '#8a5f3e'];

/** @param {Pen} pen */
function trunk(pen) {
  pen.shape('M-10 2Q-5-3-5-14V-36H5V-14Q5-3 10 2Q4 1 1 4Q-4 1-10 2', BARK[1], BARK[0]);
  pen.line('M-2.5-3V-16', BARK[2], 2);
  pen.box(-5, -30, 10, 14, '#00000040');
}

/** @param {Pen} pen @param {() => number} roll @param {string[]} leaves @param {number} y @param {number} squash */
function crown(pen, roll, leaves, y, squash) {
  const clumps = Array.from({ length: 9 }, (_, index) => {
    const angle = (index / 9) * TURN + roll() * 0.4;
    return [Math.cos(angle) * 21, y + Math.sin(angle) * 17 * squash, 11 + roll() * 4];
  });
  clumps.push([0, y, 19], [-6, y - 7, 13]);
  for (const [x, cy, radius] of clumps) pen.oval(x, cy, radius + 1.3, radius + 1.3, leaves[0]);
  for (const [x, cy, radius] of clumps) pen.oval(x - 0.5, cy - 1.5, radius - 0.8, radius - 1.6, leaves[1]);
  for (const [x, cy, radius] of clumps) {
    if (x * 0.6 + cy - y < 11) pen.oval(x * 0.9 - 2, cy - 3, radius * 0.76, radius * 0.66, leaves[2]);
  }
  for (const [x, cy, radius] of clumps) {
    if (x * 0.8 + cy - y < -8) pen.oval(x * 0.85 - 3, cy - 4.5, radius * 0.46, radius * 0.34, leaves[3]);
  }
  for (let leaf = 0; leaf < 14; leaf++) {
    const x = roll() * 48 - 24;
    const dy = roll() * 38 - 19;
    pen.at(x, y + dy * squash, 0, () => pen.line('M-2.5 0q2.5 2.5 5 0', leaves[x + dy < 4 ? 3 : 2], 1.3));
  }
}

/** @type {TreePainter} */
function oak(pen, _theme, roll, leaves) {
  trunk(pen);
  crown(pen, roll, leaves, -50, 1);
}

/** @type {TreePainter} */
function willow(pen, _theme, roll, leaves) {
  trunk(pen);
  crown(pen, roll, leaves, -54, 0.6);
  for (let x = -31; x <= 31; x += 5.2) {
    const bottom = -16 - roll() * 14 - (Math.abs(x) < 8 ? 8 : 0);
    pen.limb([x * 0.92, -50 + roll() * 6, x, -40, x, bottom], leaves[0], 4.6);
    pen.limb([x * 0.85, -55, x, -41, x, bottom], leaves[x + roll() * 30 < 18 ? 2 : 1], 3);
  }
}

/** @type {TreePainter} */
function pine(pen, theme, roll, leaves) {
  const tier = 'M0-34Q-10-14-27-2Q-20 2-14-1Q-8 5 0 1Q8 5 14-1Q20 2 27-2Q10-14 0-34';
  trunk(pen);
  const tiers = [
    [-14, 1.05],
    [-32, 0.88],
    [-49, 0.68],
    [-64, 0.48],
  ];
  for (const [y, size] of tiers) {
    pen.at(0, y, roll() * 0.1 - 0.05, () => {
      pen.ctx.scale(size, size * 0.5 + 0.45);
      pen.shape(tier, leaves[1], leaves[0]);
      pen.shape('M0-34Q-10-14-27-2Q-20 0-14-3Q-8 2-1-2Q3-16 0-34', leaves[2]);
      if (theme.liquid === 'ice')
        pen.shape('M0-35Q-9-16-23-6Q-16-3-12-8Q-6-1 0-7Q7-3 11-9Q16-6 19-9Q8-19 0-35', '#f3f8fd');
      else pen.line('M-8-16Q-13-9-20-5M-6-9l-3 5', leaves[3], 1.6);
    });
  }
}

/** @type {TreePainter} */
function cactus(pen, _theme, roll, leaves) {
  const left = -16 - roll() * 10;
  const right = -20 - roll() * 12;
  const stems = [
    [0, left, -11, left, -14, left - 4, -14, left - 16],
    [0, right, 11, right, 14, right - 4, 14, right - 14],
    [0, -3, 0, -50],
  ];
  for (const [index, stem] of stems.entries()) pen.limb(stem, leaves[0], index === 2 ? 15.5 : 10.5);
  for (const [index, stem] of stems.entries()) pen.limb(stem, leaves[1], index === 2 ? 13 : 8);
  pen.at(-1.6, -0.6, 0, () => {
    for (const [index, stem] of stems.entries()) pen.limb(stem, leaves[2], index === 2 ? 8 : 4);
  });
  pen.line('M-3-6V-50', leaves[3], 1.2);
  if (roll() < 0.5) pen.sparkle(1, -57, 6, '#ff7fa8');
}

/** @type {TreePainter} */
function palm(pen, _theme, roll, leaves) {
  const stem = 'M0 0Q-4-30 5-58';
  pen.line(stem, BARK[0], 9.5);
  pen.line(stem, '#a97946', 7);
  pen.line('M-4-8h6M-4.5-18h6M-4-28h6M-2.5-38h6M-.5-47h6', BARK[1], 1.3);
  for (const angle of [0.45, -0.15, -0.8]) {
    for (const side of [1, -1]) {
      pen.at(5, -59, side * (angle + roll() * 0.2), () => {
        pen.ctx.scale(side, 1);
        pen.shape('M0 0Q16-16 33 5L26 1L24 4L18-1L15 3L10-1Z', leaves[side > 0 ? 1 : 2], leaves[0]);
        pen.line('M2-2Q16-10 28 0', leaves[3], 1);
      });
    }
  }
  pen.oval(3, -56, 3, 3, BARK[1], BARK[0]);
  pen.oval(9, -55, 3, 3, BARK[1], BARK[0]);
}

/** @type {TreePainter} */
function snag(pen, theme, roll, leaves) {
  const bole = 'M-11 2Q-4-4-5-20Q-8-34-2-48L3-47Q1-34 5-22Q4-4 12 2Q0 5-11 2';
  const boughs = 'M-2-28L-16-40L-19-56M-16-40L-27-43M2-34L15-46L14-62M15-46L26-52M0-46L-3-68M-2-58L5-66';
  const burnt = theme.liquid === 'lava';
  const [dark, mid] = burnt ? [leaves[0], leaves[2]] : ['#25221f', '#5a4f41'];
  pen.ctx.scale(roll() < 0.5 ? 1 : -1, 1);
  pen.line(boughs, dark, 6);
  pen.shape(bole, mid, dark);
  pen.line(boughs, mid, 3.4);
  pen.line('M0-2L-2-12L1-20L-2-30', burnt ? leaves[3] : dark, 1.3);
  if (burnt) pen.glow(0, -14, 18, leaves[3], 0.4);
  else pen.line('M-23-41v11M-19-40v7M21-48v12M17-46v6', leaves[2], 2);
}

/** @type {TreePainter} */
function column(pen, { stone, cap }, roll) {
  const top = -30 - Math.floor(roll() * 3) * 16;
  pen.polygon([-15, 4, 15, 4, 15, -9, -15, -9], stone[1], stone[0]);
  pen.box(-15, -10, 30, 7, stone[3]);
  pen.polygon([-10, -6, 10, -6, 10, top + 5, 4, top - 2, -2, top + 2, -10, top - 5], stone[2], stone[0]);
  pen.box(4, top + 5, 6, -11 - top, stone[1]);
  for (const x of [-7, -2]) pen.limb([x, -9, x, top + 6], stone[3], 2);
  if (top < -60) {
    pen.polygon([-14, top + 5, 14, top + 5, 14, top - 9, -14, top - 9], stone[1], stone[0]);
    pen.box(-14, top - 9, 28, 9, stone[3]);
  }
  for (let leaf = 0; leaf < 7; leaf++)
    pen.oval(Math.sin(leaf * 1.1) * 6 - 3, -5 - leaf * 3.4, 2.8, 2.2, cap ?? stone[1]);
}

/** @type {TreePainter} */
function crystal(pen, { stone }, roll, leaves) {
  pen.glow(0, -26, 38, leaves[2], 0.35);
  for (const [x, angle, size] of [
    [-7, -0.5, 0.7],
    [8, 0.45, 0.78],
    [0, roll() * 0.2 - 0.1, 1.1],
    [6, 0.9, 0.4],
  ]) {
    pen.at(x, 0, angle, () => {
      pen.ctx.scale(size, size * (0.85 + roll() * 0.3));
      pen.shape('M-5 0L-9-36L0-50L9-36L5 0Z', leaves[1], leaves[0]);
      pen.shape('M-5 0L-9-36L0-50L2-34L1 0Z', leaves[2]);
      pen.shape('M-9-36L0-50L2-34Z', leaves[3]);
    });
  }
  for (const x of [-9, 8, -1]) pen.oval(x, 1 + roll() * 2, 6, 3.4, stone[2], stone[0]);
}

/** @type {Painter} */
function boulder(pen, { stone, cap }, roll) {
  const jitter = (/** @type {number[]} */ point) => point.map((value) => value + roll() * 5 - 2.5);
  const [west, northWest, north, northEast, east, southEast, southWest, peak] = [
    [-18, -4],
    [-13, -19],
    [0, -25],
    [13, -19],
    [18, -4],
    [9, 5],
    [-10, 5],
    [3, -11],
  ].map(jitter);
  pen.polygon([west, northWest, north, northEast, east, southEast, southWest].flat(), stone[1], stone[0]);
  pen.polygon([west, northWest, peak, southWest].flat(), stone[2]);
  pen.polygon([northWest, north, northEast, peak].flat(), cap && roll() < 0.6 ? cap : stone[3]);
  pen.polygon([peak, northEast, east, southEast].flat(), '#00000021');
  if (roll() < 0.6) pen.oval(14, 4, 4.5, 3, stone[2], stone[0]);
}

export const TREES = { oak, willow, pine, cactus, palm, snag, column, crystal };

/** @type {Partial<Record<keyof typeof TREES, number>>} */
const SPREADS = { oak: 31, willow: 31, pine: 25, palm: 22 };

/** @param {Terrain} terrain @param {number} column @param {number} row @returns {Prop | undefined} */
export function propAt(terrain, column, row) {
  const { theme } = terrain;
  const tile = terrain.tile(column, row);
  if (tile !== TREE && tile !== ROCK && (tile !== WALL || theme.cliffs)) return undefined;
  const variant = Math.floor(hash(column, row, 11) * VARIANTS);
  if (tile === WALL) {
    const joins = [
      [0, -1],
      [1, 0],
      [0, 1],
      [-1, 0],
    ].map(([dx, dz]) => terrain.tile(column + dx, row + dz) === WALL);
    const paint = (/** @type {Pen} */ pen) => paintMasonry(pen, theme, joins, dice(variant, 0));
    return { x: column + 0.5, z: row + 1, look: `wall ${variant} ${joins}`, reach: 21, height: 67, spread: 0, paint };
  }

  const outside = !terrain.contains(column, row);
  // Crowns are two tiles wide, so a tree on every other tile is enough for a closed canopy.
  if (outside && (column + row) % 2 !== 0) return undefined;
  const play = outside ? 0.7 : 0.24;
  const x = column + 0.5 + (hash(column, row, 12) - 0.5) * play;
  const z = row + 0.7 + (hash(column, row, 13) - 0.5) * play;
  if (tile === ROCK) {
    const paint = (/** @type {Pen} */ pen) => boulder(pen, theme, dice(variant, 1));
    return { x, z, look: `rock ${variant}`, reach: 24, height: 30, spread: 20, paint };
  }

  const species = pick(theme.trees, variant / VARIANTS);
  const leaves = theme.leaves[variant % theme.leaves.length];
  const size = 0.88 + hash(variant, 2) * 0.24;
  return {
    x,
    z,
    look: `tree ${variant}`,
    reach: 46,
    height: 104,
    spread: (SPREADS[species] ?? 17) * size,
    light: species === 'crystal' ? leaves[2] : undefined,
    paint(pen) {
      pen.ctx.scale(size, size);
      TREES[species](pen, theme, dice(variant, 3), leaves);
    },
  };
}
