// Axis-aligned boxes, which the level, the buildings, picking and the drawing order are all made of.

/** @import { Point } from './fields.js' */

/** @typedef {{ min: Point, max: Point }} Box */

export const AXES = /** @type {const} */ (['x', 'y', 'z']);

/** @param {Point[]} points @returns {Box} */
export function boundsOf(points) {
  const min = { x: Infinity, y: Infinity, z: Infinity };
  const max = { x: -Infinity, y: -Infinity, z: -Infinity };
  for (const point of points) {
    for (const axis of AXES) {
      min[axis] = Math.min(min[axis], point[axis]);
      max[axis] = Math.max(max[axis], point[axis]);
    }
  }
  return { min, max };
}

/** @param {Point} point @param {number} x @param {number} y @param {number} z @returns {Point} */
export const shifted = (point, x, y, z) => ({ x: point.x + x, y: point.y + y, z: point.z + z });

/** @param {Point} foot @param {number} radius @param {number} height @returns {Box} */
export function column(foot, radius, height) {
  return { min: shifted(foot, -radius, 0, -radius), max: shifted(foot, radius, height, radius) };
}

/** @param {Box} a @param {Box} b Boxes that only touch do not intersect. */
export const intersects = (a, b) => AXES.every((axis) => a.min[axis] < b.max[axis] && b.min[axis] < a.max[axis]);

/** @param {Point} a @param {Point} b */
export const distance = (a, b) => Math.hypot(a.x - b.x, a.y - b.y, a.z - b.z);
