/**
 * A repeatable number in [0, 1) for a pair of integers, so that a zone looks the same to everyone.
 * @param {number} x
 * @param {number} z
 */
export function hash(x, z, salt = 0) {
  let bits = Math.imul(x, 0x27d4eb2d) ^ Math.imul(z, 0x165667b1) ^ Math.imul(salt + 1, 0x9e3779b1);
  bits = Math.imul(bits ^ (bits >>> 15), 0x85ebca6b);
  bits = Math.imul(bits ^ (bits >>> 13), 0xc2b2ae35);
  return ((bits ^ (bits >>> 16)) >>> 0) / 2 ** 32;
}

/** @param {number} x @param {number} z @returns {() => number} A series of `hash` values. */
export function dice(x, z, salt = 0) {
  let count = salt * 1000;
  return () => hash(x, z, count++);
}

/**
 * Smooth value noise in [-1, 1].
 * @param {number} x
 * @param {number} z
 */
export function noise(x, z, salt = 0) {
  const column = Math.floor(x);
  const row = Math.floor(z);
  const east = ease(x - column);
  const north = mix(hash(column, row, salt), hash(column + 1, row, salt), east);
  const south = mix(hash(column, row + 1, salt), hash(column + 1, row + 1, salt), east);
  return mix(north, south, ease(z - row)) * 2 - 1;
}

/** @template T @param {readonly T[]} items @param {number} share In [0, 1). */
export const pick = (items, share) => items[Math.floor(share * items.length)];

/** @param {number} from @param {number} to @param {number} share */
export const mix = (from, to, share) => from + (to - from) * share;

/** @param {number} value @param {number} low @param {number} high */
export const clamp = (value, low, high) => Math.min(high, Math.max(low, value));

/** @param {number} share */
const ease = (share) => share * share * (3 - 2 * share);
