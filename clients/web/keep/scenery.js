// Draws the level: its blocks, the ladder, the jump and the gate.
import { boundsOf, column, shifted } from './boxes.js';
import { belt, fillBox, fillPolygon, noise, shade, strokePaths, traceCircle } from './pen.js';

/** @import { Box } from './boxes.js' */
/** @import { Point } from './fields.js' */
/** @import { Block } from './level.js' */
/** @import { Sprite } from './occlusion.js' */
/** @import { Pen } from './pen.js' */

const STONE = { hue: 40, saturation: 17, lightness: 70 };
const HEDGE = { hue: 128, saturation: 36, lightness: 33 };
const TIMBER = { hue: 28, saturation: 48, lightness: 42 };
const MORTAR = '#3a302426';
const GATE_HEIGHT = 2;

/** @param {Pen} pen @param {Block} block */
export function drawBlock(pen, { role, box }) {
  if (role === 'hedge') {
    fillBox(pen, box, HEDGE);
    drawLeaves(pen, box);
    return;
  }

  fillBox(pen, box, STONE);
  const joints = role === 'deck' ? flagstones(box) : [];
  for (let y = box.min.y + 0.5; y < box.max.y; y += 0.5) joints.push(belt(box, y));
  strokePaths(pen, joints, MORTAR, 0.05);
  strokePaths(pen, [belt(box, box.max.y)], '#fff8e655', 0.06);
}

/** @param {Box} box @returns {Point[][]} The lines between the tiles of its top. */
function flagstones({ min, max }) {
  const lines = [];
  for (let x = min.x + 1; x < max.x; x++) lines.push([{ x, y: max.y, z: min.z }, { x, y: max.y, z: max.z }]);
  for (let z = min.z + 1; z < max.z; z++) lines.push([{ x: min.x, y: max.y, z }, { x: max.x, y: max.y, z }]);
  return lines;
}

/** @param {Pen} pen @param {Box} box */
function drawLeaves(pen, { min, max }) {
  const leaves = [];
  const count = 5 * (max.x - min.x + max.z - min.z);
  for (let leaf = 0; leaf < count; leaf++) {
    const x = min.x + 0.1 + (max.x - min.x - 0.3) * noise(leaf, 1);
    const y = min.y + 0.1 + (max.y - min.y - 0.3) * noise(leaf, 2);
    const z = min.z + 0.1 + (max.z - min.z - 0.3) * noise(leaf, 3);
    const onEachFace = [{ x, y: max.y, z }, { x: max.x, y, z }, { x, y, z: max.z }];
    for (const at of onEachFace) leaves.push([at, shifted(at, 0.08, 0, -0.02)]);
  }
  strokePaths(pen, leaves, '#a5dc7a2e', 0.16);
}

/** @param {Pen} pen @param {Point[]} ends The foot and the top of the link, which runs along z. @returns {Sprite} */
export function ladderSprite(pen, [foot, top]) {
  // The link ends well inside the deck, where there is room to stand. The ladder leans on the deck's edge.
  const head = { ...top, y: top.y + 0.5, z: Math.ceil(top.z) };
  /** @param {number} share @param {number} aside */
  const along = (share, aside) => shifted(foot, aside, (head.y - foot.y) * share, (head.z - foot.z) * share);
  const rails = [-0.45, 0.45].map((aside) => [along(0, aside), along(1, aside)]);
  const rungs = [1, 2, 3, 4, 5, 6, 7].map((rung) => [along(rung / 8, -0.45), along(rung / 8, 0.45)]);

  const box = boundsOf(rails.flat());
  const core = { min: box.min, max: { ...box.max, y: top.y, z: head.z } };
  function draw() {
    strokePaths(pen, rungs, shade(TIMBER, 1.35), 0.11);
    strokePaths(pen, rails, shade(TIMBER, 0.85), 0.15);
  }
  return { box, core, draw };
}

/** A dotted arc from a deck down to where the jump lands. @param {Pen} pen @param {Point[]} ends */
export function drawJump(pen, [from, to]) {
  const colour = '#fff3c9d0';
  const arc = [];
  for (let step = 0; step <= 12; step++) {
    const share = step / 12;
    const height = (to.y - from.y) * share + 5 * share * (1 - share);
    arc.push(shifted(from, (to.x - from.x) * share, height, (to.z - from.z) * share));
  }
  pen.setLineDash([0.12, 0.3]);
  strokePaths(pen, [arc], colour, 0.12);
  pen.setLineDash([]);

  fillPolygon(pen, [shifted(from, -0.5, 0, -0.4), shifted(from, 0.5, 0, -0.4), shifted(from, 0, 0, 0.6)], '#d98f2b');
  traceCircle(pen, to, 0.45);
  pen.stroke();
}

/** @param {Pen} pen @param {Point[]} posts They stand along x. @param {boolean} isShut @returns {Sprite[]} */
export function gateSprites(pen, [left, right], isShut) {
  const width = (right.x - left.x) / 2;
  return [{ post: left, inwards: 1 }, { post: right, inwards: -1 }].flatMap(({ post, inwards }) => {
    const pillar = column(shifted(post, inwards * 0.15, 0, 0), 0.15, GATE_HEIGHT + 0.7);
    // An open leaf has swung into the garden.
    const hinge = isShut ? shifted(post, inwards * 0.3, 0.1, 0) : shifted(post, inwards * 0.15, 0.1, 0.15);
    const tip = isShut ? shifted(post, inwards * width, 0.1, 0) : shifted(hinge, 0, 0, width);
    return [{ box: pillar, draw: () => fillBox(pen, pillar, STONE) }, leafSprite(pen, hinge, tip)];
  });
}

/** @param {Pen} pen @param {Point} hinge @param {Point} tip @returns {Sprite} */
function leafSprite(pen, hinge, tip) {
  /** @param {number} share @param {number} height */
  const at = (share, height) => shifted(hinge, (tip.x - hinge.x) * share, height, (tip.z - hinge.z) * share);
  const corners = [at(0, 0), at(1, 0), at(1, GATE_HEIGHT), at(0, GATE_HEIGHT)];
  function draw() {
    fillPolygon(pen, corners, shade(TIMBER, 1.1));
    const seams = [0, 0.25, 0.5, 0.75, 1].map((share) => [at(share, 0), at(share, GATE_HEIGHT)]);
    strokePaths(pen, seams, shade(TIMBER, 0.7), 0.05);
    strokePaths(pen, [0.4, 1.6].map((height) => [at(0, height), at(1, height)]), '#33302e', 0.11);
  }
  return { box: boundsOf(corners), draw };
}
