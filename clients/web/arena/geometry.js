// Angles are as in a `Pose`: 0 faces +z, which is down the screen, and a quarter turn faces +x.

/** @import { Point } from './fields.js' */
/** @import { Walls } from './sdk/index.js' */

/** @param {Point} from @param {Point} to */
export const bearing = (from, to) => Math.atan2(to.x - from.x, to.z - from.z);

/** @param {Point} from @param {number} angle @param {number} metres @returns {Point} */
export function ahead(from, angle, metres) {
  return { x: from.x + Math.sin(angle) * metres, z: from.z + Math.cos(angle) * metres };
}

/**
 * Finds the first wall or body on a ray, as the server does for a rifle.
 * @template {Point & { radius: number }} Body
 * @param {Point} from
 * @param {number} angle
 * @param {number} range
 * @param {Walls} walls
 * @param {Body[]} bodies
 * @returns {{ to: Point, target: Body | undefined }}
 */
export function castRay(from, angle, range, walls, bodies) {
  const direction = { x: Math.sin(angle), z: Math.cos(angle) };
  let nearest = distanceToWall(from, direction, range, walls);
  let target;
  for (const body of bodies) {
    const distance = distanceToCircle(from, direction, body);
    if (distance < nearest) {
      nearest = distance;
      target = body;
    }
  }
  return { to: ahead(from, angle, nearest), target };
}

/**
 * Steps from tile to tile along the ray, so that it cannot slip past a corner.
 * @param {Point} from @param {Point} direction @param {number} range @param {Walls} walls
 */
function distanceToWall(from, direction, range, walls) {
  let x = Math.floor(from.x);
  let z = Math.floor(from.z);
  let distance = 0;
  while (distance < range && walls.isTransparent(x, z)) {
    const toNextColumn = distanceToLeave(x, from.x, direction.x);
    const toNextRow = distanceToLeave(z, from.z, direction.z);
    if (toNextColumn < toNextRow) x += Math.sign(direction.x);
    else z += Math.sign(direction.z);
    distance = Math.min(toNextColumn, toNextRow);
  }
  return Math.min(distance, range);
}

/**
 * How far a ray goes until it leaves a tile along one axis.
 * @param {number} tile @param {number} start @param {number} slope
 */
function distanceToLeave(tile, start, slope) {
  if (slope === 0) return Infinity;
  const edge = slope > 0 ? tile + 1 : tile;
  return (edge - start) / slope;
}

/** @param {Point} from @param {Point} direction @param {Point & { radius: number }} circle */
function distanceToCircle(from, direction, circle) {
  const x = circle.x - from.x;
  const z = circle.z - from.z;
  const along = x * direction.x + z * direction.z;
  const aside = x * direction.z - z * direction.x;
  if (Math.abs(aside) > circle.radius) return Infinity;

  const halfChord = Math.sqrt(circle.radius ** 2 - aside ** 2);
  if (along + halfChord < 0) return Infinity;
  return Math.max(along - halfChord, 0);
}
