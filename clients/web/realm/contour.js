import { UNITS } from './pen.js';

/**
 * @typedef {{ left: number, top: number, right: number, bottom: number }} Area In tiles; right and bottom are outside.
 */
/** @typedef {(x: number, z: number) => number} Field */

const STEPS = 6;
const CORNERS = [
  [0, 0],
  [1, 0],
  [1, 1],
  [0, 1],
];

/** @param {Area} area @param {(column: number, row: number) => void} visit North to south, for overlaps. */
export function eachTile({ left, top, right, bottom }, visit) {
  for (let row = top; row < bottom; row++) for (let column = left; column < right; column++) visit(column, row);
}

/** @param {Area} area @param {number} by @returns {Area} */
export function grow({ left, top, right, bottom }, by) {
  return { left: left - by, top: top - by, right: right + by, bottom: bottom + by };
}

/**
 * Blurs a set of tiles with a quadratic B-spline: 1 deep inside it, 0.5 along a straight edge, 0 outside.
 * @param {Area} area Where the field will be read.
 * @param {(column: number, row: number) => boolean} includes
 * @returns {Field}
 */
export function coverage(area, includes) {
  const known = grow(area, 3);
  const width = known.right - known.left;
  /** @type {number[]} */
  const tiles = [];
  eachTile(known, (column, row) => tiles.push(Number(includes(column, row))));
  /** @type {(share: number, before: number, here: number, after: number) => number} */
  const spline = (share, before, here, after) =>
    here + ((before - here) * (1 - share) ** 2 + (after - here) * share ** 2) / 2;
  return (x, z) => {
    const column = Math.floor(x);
    const row = Math.floor(z);
    const index = (row - known.top) * width + column - known.left;
    const along = (/** @type {number} */ at) => spline(x - column, tiles[at - 1], tiles[at], tiles[at + 1]);
    return spline(z - row, along(index - width), along(index), along(index + width));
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
  const samples = Array.from({ length: rows + 1 }, (_, row) =>
    Float32Array.from({ length: columns + 1 }, (_, column) =>
      field(area.left + column / STEPS, area.top + row / STEPS),
    ),
  );
  const size = UNITS / STEPS;
  return (level) => {
    const path = new Path2D();
    for (let row = 0; row < rows; row++) {
      const y = area.top * UNITS + row * size;
      const [north, south] = [samples[row], samples[row + 1]];
      let run = 0;
      for (let column = 0; column <= columns; column++) {
        const x = area.left * UNITS + column * size;
        const heights = column < columns ? [north[column], north[column + 1], south[column + 1], south[column]] : [];
        const above = heights.filter((height) => height > level).length;
        if (above === 4) {
          run++;
          continue;
        }
        if (run > 0) path.rect(x - run * size, y, run * size, size);
        run = 0;
        if (above > 0) addCell(path, x, y, size, heights, level);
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
  const points = CORNERS.flatMap(([cornerX, cornerY], index) => {
    const [nextX, nextY] = CORNERS[(index + 1) % 4];
    const [here, next] = [heights[index], heights[(index + 1) % 4]];
    const share = (level - here) / (next - here);
    const kept = here > level ? [[cornerX, cornerY]] : [];
    if (here > level !== next > level)
      kept.push([cornerX + (nextX - cornerX) * share, cornerY + (nextY - cornerY) * share]);
    return kept;
  });
  points.forEach(([u, v], index) => path[index === 0 ? 'moveTo' : 'lineTo'](x + u * size, y + v * size));
}
