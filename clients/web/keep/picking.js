// Finds what is under the pointer, by following the line of sight through the boxes.
import { AXES, shifted } from './boxes.js';
import { TOWARDS_VIEWER } from './camera.js';
import { isFloor } from './level.js';

/** @import { Box } from './boxes.js' */
/** @import { Point } from './fields.js' */
/** @import { Building, Scene } from './scene.js' */

/** Keeps a point that was picked on a floor's side on one of that floor's own tiles. In metres. */
const EDGE_INSET = 0.05;

/**
 * @param {Scene} scene
 * @param {Point} sight Where the line of sight meets height 0.
 * @param {boolean} looksUnder Whether to look through the decks and what is built on them.
 * @returns {{ floor: Point | undefined, building: Building | undefined }} The building is in front of the floor.
 */
export function pick(scene, sight, looksUnder) {
  const floors = scene.blocks.filter((block) => isFloor(block) && !(looksUnder && block.role === 'deck'));
  const buildings = scene.buildings.filter(({ box }) => !(looksUnder && isOnDeck(scene, box)));
  const floor = nearestHit(floors, sight);
  const building = nearestHit(buildings, sight);

  const isBuildingInFront = building && (!floor || building.nearness > floor.nearness);
  return {
    floor: floor && pointOnTop(floor.target.box, sight, floor.nearness),
    building: isBuildingInFront ? building.target : undefined,
  };
}

/** @param {Scene} scene @param {Box} box A building's. */
export function isOnDeck(scene, box) {
  return scene.blocks.some((block) => block.role === 'deck' && box.min.y >= block.box.min.y);
}

/** @template {{ box: Box }} T @param {T[]} targets @param {Point} sight */
function nearestHit(targets, sight) {
  let nearest;
  for (const target of targets) {
    /** @param {Point} corner */
    const crossings = (corner) => AXES.map((axis) => (corner[axis] - sight[axis]) / TOWARDS_VIEWER[axis]);
    const nearness = Math.min(...crossings(target.box.max));
    const isHit = nearness >= Math.max(...crossings(target.box.min));
    if (isHit && (!nearest || nearness > nearest.nearness)) nearest = { target, nearness };
  }
  return nearest;
}

/** @param {Box} box @param {Point} sight @param {number} nearness @returns {Point} */
function pointOnTop({ max }, sight, nearness) {
  const { x, z } = shifted(sight, nearness * TOWARDS_VIEWER.x, 0, nearness * TOWARDS_VIEWER.z);
  return { x: Math.min(x, max.x - EDGE_INSET), y: max.y, z: Math.min(z, max.z - EDGE_INSET) };
}
