// What the server and its bots agree on.

export const ROOM = 'plaza';

/** The type of the message that holds a waypoint: x and z in units, each a little-endian uint16. */
export const WALK_TO = 0;
export const WAYPOINT_BYTES = 4;

/** A unit is 2 cm, so 16 bits span 1,310 m: the square of 8,000 players. */
export const UNITS_PER_METRE = 50;
export const UNITS_MAX = 0xffff;

/** In units a second. */
export const SPEED = 5 * UNITS_PER_METRE;

/** @typedef {{ x: number, z: number }} Point In units. */

/** Moves a point towards another, and no further. @param {Point} point @param {Point} to @param {number} distance */
export function advance(point, to, distance) {
  const dx = to.x - point.x;
  const dz = to.z - point.z;
  const remaining = Math.sqrt(dx * dx + dz * dz);
  const hasArrived = remaining <= distance;
  point.x = hasArrived ? to.x : point.x + (dx * distance) / remaining;
  point.z = hasArrived ? to.z : point.z + (dz * distance) / remaining;
}
