// What can be built. The page only forecasts with these numbers: the server decides.

/** @import { Box } from './boxes.js' */
/** @import { Point } from './fields.js' */

/** @typedef {keyof typeof DESIGNS} Design It is also the name of the building's kind. */

/** How far from itself a settler builds, in metres. */
export const REACH = 8;

/** `tiles` run along x. */
export const DESIGNS = {
  Wall: { tiles: 1, height: 1.5, cost: 2 },
  Chest: { tiles: 2, height: 0.9, cost: 5 },
};

/** @param {Design} design @param {Point} at Anywhere on the first tile. @returns {Box} */
export function buildingBox(design, at) {
  const { tiles, height } = DESIGNS[design];
  const min = { x: Math.floor(at.x), y: at.y, z: Math.floor(at.z) };
  return { min, max: { x: min.x + tiles, y: min.y + height, z: min.z + 1 } };
}
