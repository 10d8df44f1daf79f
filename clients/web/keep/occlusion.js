// Orders sprites for painting. No single depth would do: the bridge is in front of the villager under it, and behind
// the settler on it. So each pair that overlaps in the picture is ordered by a plane that separates the two.
import { RISE } from './camera.js';

/** @import { Box } from './boxes.js' */

/**
 * @typedef {object} Sprite
 * @property {Box} box Holds all that it draws.
 * @property {Box} [core] What it is ordered by, if its box may cut into others.
 * @property {() => void} draw
 */

/** Boxes that touch must count as separated, whatever the rounding. In metres. */
const SLACK = 0.01;

/** @param {Sprite[]} sprites @returns {Sprite[]} Each comes after all that it hides. */
export function backToFront(sprites) {
  const nodes = sprites.map((sprite) => ({ sprite, outline: outlineOf(sprite.box), isVisited: false }));
  /** @type {Sprite[]} */
  const ordered = [];

  /** @param {(typeof nodes)[number]} node */
  function visit(node) {
    node.isVisited = true;
    const core = node.sprite.core ?? node.sprite.box;
    for (const other of nodes) {
      if (other.isVisited || !overlap(node.outline, other.outline)) continue;
      if (isBehind(other.sprite.core ?? other.sprite.box, core)) visit(other);
    }
    ordered.push(node.sprite);
  }

  for (const node of nodes) {
    if (!node.isVisited) visit(node);
  }
  return ordered;
}

/** @param {Box} front @param {Box} back Whether `front` hides any of `back`. */
export const hides = (front, back) => overlap(outlineOf(front), outlineOf(back)) && isBehind(back, front);

/** @param {Box} box In the picture a box is a hexagon. This is its extent across each pair of sides. */
function outlineOf({ min, max }) {
  return [
    { from: min.x - max.z, to: max.x - min.z },
    { from: min.x - max.y * RISE, to: max.x - min.y * RISE },
    { from: min.z - max.y * RISE, to: max.z - min.y * RISE },
  ];
}

/** @param {ReturnType<typeof outlineOf>} a @param {ReturnType<typeof outlineOf>} b */
const overlap = (a, b) => a.every(({ from, to }, side) => from < b[side].to - SLACK && b[side].from < to - SLACK);

/** @param {Box} a @param {Box} b */
function isBehind(a, b) {
  if (a.max.y <= b.min.y + SLACK) return true;
  if (b.max.y <= a.min.y + SLACK) return false;

  const isFurther = a.max.x <= b.min.x + SLACK || a.max.z <= b.min.z + SLACK;
  const isNearer = b.max.x <= a.min.x + SLACK || b.max.z <= a.min.z + SLACK;
  if (isFurther !== isNearer) return isFurther;
  return a.min.x + a.max.x + a.min.z + a.max.z < b.min.x + b.max.x + b.min.z + b.max.z;
}
