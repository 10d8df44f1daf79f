import { contours, coverage, eachTile } from './contour.js';
import { dice, noise } from './noise.js';
import { UNITS } from './pen.js';
import { WALL } from './terrain.js';

/** @import { Area } from './contour.js' */
/** @import { Pen } from './pen.js' */
/** @import { Terrain } from './terrain.js' */
/** @import { Theme } from './themes.js' */

const MASONRY_HEIGHT = 26;

/**
 * One tile of wall, with the middle of its south edge at the origin.
 * @param {Pen} pen
 * @param {Theme} theme
 * @param {boolean[]} joins Whether more wall lies north, east, south and west.
 * @param {() => number} roll
 */
export function paintMasonry(pen, { stone, cap }, [north, east, south, west], roll) {
  const top = -UNITS - MASONRY_HEIGHT;
  if (!south) {
    pen.box(-20, -MASONRY_HEIGHT, 40, MASONRY_HEIGHT, stone[0]);
    const courses = [
      [-20, 0, 20],
      [-20, -10, 10, 20],
      [-20, 0, 20],
    ];
    for (const [course, joints] of courses.entries()) {
      for (let index = 1; index < joints.length; index++) {
        const width = joints[index] - joints[index - 1] - 1.2;
        pen.faded(0.95 - course * 0.14 - roll() * 0.2, () =>
          pen.box(joints[index - 1] + 0.6, 1.5 - MASONRY_HEIGHT + course * 8, width, 7, stone[1], 1.5),
        );
      }
    }
  }
  pen.box(-20, top, 40, 40.5, stone[1]);
  for (const y of [top, top + 20]) {
    const joint = Math.round(roll() * 14 - 7);
    for (const [x, width] of [
      [-20, 20 + joint],
      [joint, 20 - joint],
    ]) {
      pen.box(x + 0.6, y + 0.6, width - 1.2, 18.8, stone[2], 2.5);
      pen.faded(0.15 + roll() * 0.55, () => pen.box(x + 0.6, y + 0.6, width - 1.2, 17, stone[3], 2.5));
    }
  }
  if (cap && roll() < 0.5) {
    const x = roll() * 16 - 8;
    const y = south ? top + 12 + roll() * 16 : -MASONRY_HEIGHT - 3;
    for (let tuft = 0; tuft < 6; tuft++) pen.oval(x + roll() * 14 - 7, y + roll() * 10 - 5, 2 + roll() * 3, 2.6, cap);
  }
  if (!north) pen.box(-20, top, 40, 1.3, stone[0]);
  if (!west) pen.box(-20, top, 1.3, south ? 40.5 : -top, stone[0]);
  if (!east) pen.box(18.7, top, 1.3, south ? 40.5 : -top, stone[0]);
}

/**
 * Rock walls are low enough to hide nobody, so they are part of the ground: one outline, stacked from foot to top.
 * @param {Pen} pen
 * @param {Terrain} terrain
 * @param {Area} area
 */
export function paintCliffs(pen, terrain, area) {
  const { stone, cap, shadow } = terrain.theme;
  const rock = coverage(area, (column, row) => terrain.tile(column, row) === WALL);
  if (!rock) return;
  const above = contours(area, (x, z) => rock(x, z) + noise(x * 2.4, z * 2.4, 8) * 0.12);
  const outline = above(0.42);
  const foot = above(0.36);
  pen.at(9, 17, 0, () => pen.shape(foot, shadow));
  pen.at(0, 11, 0, () => pen.shape(foot, stone[0]));
  for (let lift = 8; lift > -17; lift -= 3) {
    pen.at(0, lift, 0, () => {
      pen.shape(outline, stone[0]);
      pen.faded(lift === -4 ? 0.55 : 0.45 + (8 - lift) / 36, () => pen.shape(outline, stone[1]));
    });
  }
  eachTile(area, (column, row) => {
    const roll = dice(column, row, 7);
    if (terrain.tile(column, row) !== WALL || terrain.tile(column, row + 1) === WALL) return;
    for (const share of [roll() / 2, 0.5 + roll() / 2]) {
      if (rock(column + share, row + 0.9) < 0.5) continue;
      pen.at((column + share) * UNITS, (row + 1) * UNITS, 0, () =>
        pen.line('M0-20l1.5 9l-2.5 6l1 9', '#00000038', 1.5),
      );
    }
  });
  pen.at(0, -18, 0, () => {
    pen.shape(foot, stone[1]);
    pen.shape(outline, stone[3]);
    pen.shape(above(0.52), cap ?? stone[2]);
    const inland = contours(area, (x, z) => {
      const around = rock(x - 1, z) + rock(x + 1, z) + rock(x, z - 1) + rock(x, z + 1);
      return Math.min(rock(x, z), around / 4) + noise(x * 0.7, z * 0.9, 9) * 0.2 + noise(x * 2.5, z * 2.5, 10) * 0.04;
    });
    for (const level of [0.72, 0.9, 1.06]) pen.faded(0.5, () => pen.shape(inland(level), shadow));
  });
}
