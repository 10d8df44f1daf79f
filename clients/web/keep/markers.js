// Shows what a click would do, and where the last one sent the player.
import { distance, intersects, shifted } from './boxes.js';
import { DESIGNS, REACH, buildingBox } from './designs.js';
import { GOLD, drawBuilding } from './figures.js';
import { isFloor } from './level.js';
import { belt, fillPolygon, rim, strokePaths, traceCircle } from './pen.js';

/** @import { Box } from './boxes.js' */
/** @import { Controls } from './controls.js' */
/** @import { Design } from './designs.js' */
/** @import { Point } from './fields.js' */
/** @import { Pen } from './pen.js' */
/** @import { Scene } from './scene.js' */

const ALLOWED = '#b6ffb0';
const REFUSED = '#ff5f4d';
const GOAL_FADE_MS = 900;

/** @param {Pen} pen @param {Scene} scene @param {Controls} controls */
export function drawCursor(pen, scene, controls) {
  const { tool, design } = controls;
  if (tool !== 'walk' && scene.own) drawRing(pen, scene.own.at, REACH, '#ffffff40');

  const { floor, building } = controls.target(scene);
  if (design) {
    if (floor) drawPreview(pen, scene, design, floor);
  } else if (tool === 'demolish') {
    if (building) drawOutline(pen, building.box, REFUSED);
  } else if (building?.design === 'Chest') {
    drawOutline(pen, building.box, '#fff');
  } else if (floor) {
    drawRing(pen, floor, 0.4, '#ffffffb0');
  }
}

/** @param {Pen} pen @param {Scene} scene @param {number} nowMs */
export function drawGoal(pen, { goal }, nowMs) {
  if (!goal) return;
  const left = 1 - (nowMs - goal.sinceMs) / GOAL_FADE_MS;
  if (left > 0) drawRing(pen, goal.at, 0.8 * left, GOLD);
}

/** @param {Pen} pen @param {Box} box @param {string} colour */
export function drawOutline(pen, box, colour) {
  const feet = belt(box, box.min.y);
  const uprights = feet.map((foot) => [foot, { ...foot, y: box.max.y }]);
  strokePaths(pen, [rim(box, box.max.y), feet, ...uprights], colour, 0.08);
}

/** @param {Pen} pen @param {Point} centre @param {number} radius @param {string} colour */
function drawRing(pen, centre, radius, colour) {
  traceCircle(pen, centre, radius);
  pen.strokeStyle = colour;
  pen.lineWidth = 0.09;
  pen.stroke();
}

/** @param {Pen} pen @param {Scene} scene @param {Design} design @param {Point} at */
function drawPreview(pen, scene, design, at) {
  const box = buildingBox(design, at);
  const colour = seemsAllowed(scene, design, at) ? ALLOWED : REFUSED;
  pen.globalAlpha = 0.5;
  drawBuilding(pen, design, box);
  fillPolygon(pen, rim(box, at.y), colour);
  pen.globalAlpha = 1;
  strokePaths(pen, [rim(box, at.y)], colour, 0.1);
}

/** A forecast: the page has no navigation mesh. @param {Scene} scene @param {Design} design @param {Point} at */
function seemsAllowed({ own, ownWood, blocks, buildings }, design, at) {
  if (!own || distance(own.at, at) > REACH) return false;
  if (ownWood < DESIGNS[design].cost) return false;

  const box = buildingBox(design, at);
  const obstacles = [...buildings, ...blocks.filter((block) => !isFloor(block))];
  if (obstacles.some((obstacle) => intersects(obstacle.box, box))) return false;

  const underLastTile = shifted({ ...box.max, y: at.y }, -0.5, -0.1, -0.5);
  return blocks.some((block) => intersects(block.box, { min: underLastTile, max: underLastTile }));
}
