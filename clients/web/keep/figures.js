// Draws what comes and goes: settlers, villagers, walls and chests.
import { shifted } from './boxes.js';
import { project } from './camera.js';
import { belt, fillBox, noise, shade, strokePaths, traceCircle } from './pen.js';

/** @import { Box } from './boxes.js' */
/** @import { Design } from './designs.js' */
/** @import { Pen } from './pen.js' */
/** @import { Unit } from './scene.js' */

export const UNIT_HEIGHT = 1.8;
export const GOLD = '#f2c261';
const BRICK = { hue: 14, saturation: 38, lightness: 60 };
const OAK = { hue: 27, saturation: 55, lightness: 45 };

/** @param {Pen} pen @param {Unit} unit */
export function drawShadow(pen, { at, isOwn }) {
  traceCircle(pen, at, 0.4);
  pen.fillStyle = '#0c203048';
  pen.fill();
  if (!isOwn) return;

  pen.strokeStyle = GOLD;
  pen.lineWidth = 0.1;
  pen.stroke();
}

/** @param {Pen} pen @param {Unit} unit */
export function drawUnit(pen, unit) {
  const { at, stride } = unit;
  const isVillager = unit.name === undefined;
  const ahead = { x: Math.sin(at.facing), y: 0, z: Math.cos(at.facing) };
  const swing = 0.25 * Math.sin(stride * 3.5);
  const legs = [-1, 1].map((side) => {
    const hip = shifted(at, 0.1 * side, 0.6, -0.1 * side);
    return [hip, shifted(hip, ahead.x * swing * side, -0.55, ahead.z * swing * side)];
  });
  strokePaths(pen, legs, '#3b2f2a', 0.2);

  const { x, y } = project(at);
  pen.beginPath();
  pen.roundRect(x - 0.36, y - 1.4, 0.72, 0.95, [0.32, 0.32, 0.1, 0.1]);
  pen.fillStyle = tunicOf(unit);
  pen.fill();
  pen.strokeStyle = '#1c1a1880';
  pen.lineWidth = 0.06;
  pen.stroke();

  pen.beginPath();
  pen.arc(x + 0.05 * project(ahead).x, y - 1.62, 0.28, 0, 2 * Math.PI);
  pen.fillStyle = '#f0c9a0';
  pen.fill();

  // A villager wears a straw hat, and a settler a cap.
  pen.beginPath();
  pen.ellipse(x, y - 1.7, isVillager ? 0.48 : 0.32, isVillager ? 0.25 : 0.33, 0, Math.PI, 0);
  pen.closePath();
  pen.fillStyle = isVillager ? '#dcc684' : tunicOf(unit);
  pen.fill();
  pen.stroke();
}

/** @param {Unit} unit */
function tunicOf({ id, name, isOwn }) {
  if (isOwn) return GOLD;
  const chance = noise(parseInt(id.slice(-4), 16), 0);
  return name === undefined ? `hsl(${chance * 40} 28% 48%)` : `hsl(${190 + chance * 130} 70% 62%)`;
}

/** @param {Pen} pen @param {Design} design @param {Box} box */
export function drawBuilding(pen, design, box) {
  if (design === 'Wall') drawWall(pen, box);
  else drawChest(pen, box);
}

/** @param {Pen} pen @param {Box} box */
function drawWall(pen, box) {
  const { min, max } = box;
  fillBox(pen, box, { ...BRICK, lightness: BRICK.lightness - 6 * noise(min.x, min.z) });

  const joints = [];
  for (const course of [0, 1, 2]) {
    const y = min.y + course / 2;
    const offset = course === 1 ? 0.7 : 0.3;
    const feet = [{ x: min.x + offset, y, z: max.z }, { x: max.x, y, z: min.z + offset }];
    joints.push(belt(box, y + 0.5), ...feet.map((foot) => [foot, shifted(foot, 0, 0.5, 0)]));
  }
  strokePaths(pen, joints, '#f5e3cf55', 0.05);
}

/** @param {Pen} pen @param {Box} tiles */
function drawChest(pen, tiles) {
  const box = { min: shifted(tiles.min, 0.08, 0, 0.08), max: shifted(tiles.max, -0.08, 0, -0.08) };
  const { min, max } = box;
  fillBox(pen, box, OAK);
  strokePaths(pen, [belt(box, max.y - 0.3)], shade(OAK, 0.4), 0.06);

  /** @param {number} x */
  const band = (x) => [{ ...max, x, z: min.z }, { ...max, x }, { ...max, x, y: min.y }];
  strokePaths(pen, [band(min.x + 0.3), band(max.x - 0.3)], '#45474d', 0.13);
  const lock = { x: (min.x + max.x) / 2, y: max.y - 0.28, z: max.z };
  strokePaths(pen, [[lock, shifted(lock, 0, -0.12, 0)]], GOLD, 0.22);
}
