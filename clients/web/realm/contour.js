import { mix } from './noise.js';
import { UNITS } from './pen.js';

/**
 * @typedef {{ left: number, top: number, right: number, bottom: number }} Area In tiles; right and bottom are outside.
 */
/** @typedef {(x: number, z: number) => number} Field */

const STEPS = 5;
const CORNER_X = [0, 1, 1, 0];
const CORNER_Y = [0, 0, 1, 1];

/** @param {Area} area @param {(column: number, row: number) => void} visit North to south, for overlaps. */
export function eachTile({ left, top, right, bottom }, visit) {
  for (let row = top; row < bottom; row++) {
    for (let column = left; column < right; column++) visit(column, row);
  }
}

/** @param {Area} area @param {number} by @returns {Area} */
export function grow({ left, top, right, bottom }, by) {
  return { left: left - by, top: top - by, right: right + by, bottom: bottom + by };
}

/**
 * Blurs a set of tiles with a quadratic B-spline: 1 deep inside it, 0.5 along a straight edge, 0 outside.
 * @param {Area} area Where the field will be read.
 * @param {(column: number, row: number) => boolean} includes
 * @returns {Field | undefined} Undefined if it would be 0 all over the area.
 */
export function coverage(area, includes) {
  const known = grow(area, 3);
  const width = known.right - known.left;
  /** @type {number[]} */
  const tiles = [];
  eachTile(known, (column, row) => tiles.push(Number(includes(column, row))));
  if (!tiles.includes(1)) return undefined;
  /** @type {(share: number, before: number, here: number, after: number) => number} */
  const spline = (share, before, here, after) =>
    here + ((before - here) * (1 - share) ** 2 + (after - here) * share ** 2) / 2;
  /** @type {(share: number, index: number) => number} */
  const along = (share, index) => spline(share, tiles[index - 1], tiles[index], tiles[index + 1]);
  return (x, z) => {
    const column = Math.floor(x);
    const row = Math.floor(z);
    const index = (row - known.top) * width + column - known.left;
    const east = x - column;
    return spline(z - row, along(east, index - width), along(east, index), along(east, index + width));
  };
}

/**
 * Marching squares. Samples lie on one grid for the whole zone, so neighbouring areas join without a seam.
 * @param {Area} area
 * @param {Field} field
 * @returns {(level: number) => Path2D} The region where the field is above a level, in art units. Fill it only.
 */
export function contours(area, field) {
  const columns = (area.right - area.left) * STEPS;
  const rows = (area.bottom - area.top) * STEPS;
  const samples = Array.from({ length: rows + 1 }, (_, row) => {
    const line = new Float32Array(columns + 1);
    for (let column = 0; column <= columns; column++)
      line[column] = field(area.left + column / STEPS, area.top + row / STEPS);
    return line;
  });
  const size = UNITS / STEPS;
  return (level) => {
    const path = new Path2D();
    const isAbove = (/** @type {number} */ height) => (height > level ? 1 : 0);
    for (let row = 0; row < rows; row++) {
      const y = area.top * UNITS + row * size;
      const north = samples[row];
      const south = samples[row + 1];
      let run = 0;
      for (let column = 0; column <= columns; column++) {
        const x = area.left * UNITS + column * size;
        const above =
          column < columns
            ? isAbove(north[column]) + isAbove(north[column + 1]) + isAbove(south[column]) + isAbove(south[column + 1])
            : 0;
        if (above === 4) {
          run++;
          continue;
        }
        if (run > 0) path.rect(x - run * size, y, run * size, size);
        run = 0;
        if (above > 0)
          addCell(path, x, y, size, [north[column], north[column + 1], south[column + 1], south[column]], level);
      }
    }
    return path;
  };
}

/**
 * @param {Path2D} path
 * @param {number} x
 * @param {number} y
 * @param {number} size
 * @param {number[]} heights
 * @param {number} level
 */
function addCell(path, x, y, size, heights, level) {
  let started = false;
  const add = (/** @type {number} */ u, /** @type {number} */ v) => {
    if (started) path.lineTo(x + u * size, y + v * size);
    else path.moveTo(x + u * size, y + v * size);
    started = true;
  };
  for (let from = 0; from < 4; from++) {
    const to = (from + 1) % 4;
    const inside = heights[from] > level;
    const nextInside = heights[to] > level;
    if (inside) add(CORNER_X[from], CORNER_Y[from]);
    if (inside === nextInside) continue;
    const share = (level - heights[from]) / (heights[to] - heights[from]);
    add(mix(CORNER_X[from], CORNER_X[to], share), mix(CORNER_Y[from], CORNER_Y[to], share));
  }
}
