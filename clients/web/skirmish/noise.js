/**
 * The same number from 0 to 1 for the same two integers, so that all players see one landscape.
 * @param {number} x
 * @param {number} z
 */
export function hash(x, z) {
  let bits = Math.imul(x, 374761393) + Math.imul(z, 668265263);
  bits = Math.imul(bits ^ (bits >>> 13), 1274126177);
  return ((bits ^ (bits >>> 16)) >>> 0) / 2 ** 32;
}

/**
 * Blends values that are given at whole coordinates.
 * @param {(x: number, z: number) => number} at
 * @param {number} x
 * @param {number} z
 */
export function blend(at, x, z) {
  const left = Math.floor(x);
  const top = Math.floor(z);
  const north = mix(at(left, top), at(left + 1, top), x - left);
  return mix(north, mix(at(left, top + 1), at(left + 1, top + 1), x - left), z - top);
}

/** @param {number} x @param {number} z */
export const noise = (x, z) => blend(hash, x, z);

/** @param {number} a @param {number} b @param {number} share Of `b`, held between 0 and 1. */
export const mix = (a, b, share) => a + (b - a) * Math.max(0, Math.min(1, share));
