import { read } from './fields.js';

/** @import { Battle } from './battle.js' */
/** @import { Pen } from './pen.js' */

// The legend in battle.css has the same colours.
const CHASE = '#ffe14d';
const ATTACK = '#ff3b30';
const COLLIDER = '#ffffff';
const PATH = '#5ff2ff';

/**
 * Ranges, colliders and paths, as the game has them.
 * @param {Pen} pen
 * @param {Battle} battle
 */
export function drawDebug(pen, { rows, actors, selected }) {
  pen.context.strokeStyle = `${COLLIDER}55`;
  pen.context.lineWidth = 0.04;
  pen.context.beginPath();
  for (const [z, row] of rows.entries()) {
    for (let x = 0; x < row.length; x++) {
      if (row[x] !== '.') pen.context.rect(x, z, 1, 1);
    }
  }
  pen.context.stroke();

  for (const actor of actors.values()) {
    const { x, z, radius, stats, entity } = actor;
    pen.ring(COLLIDER, 0.05, x, z, radius);
    if (!stats) continue;
    // An army's circles are a tangle, so those of the selection stand out.
    pen.context.globalAlpha = selected.length === 0 || selected.includes(actor) ? 0.9 : 0.3;
    // Ranges are from edge to edge: a foe is in one once its collider touches the circle.
    pen.ring(CHASE, 0.06, x, z, radius + stats.chase_range);
    pen.ring(ATTACK, 0.07, x, z, radius + stats.attack_range);
    pen.context.globalAlpha = 1;
    const waypoints = read(entity, 'Route', 'waypoints') ?? [];
    if (waypoints.length > 0) pen.line(PATH, 0.07, x, z, ...waypoints.flatMap((point) => [point.x, point.z]));
    for (const point of waypoints) pen.oval(PATH, point.x, point.z, 0.14);
  }
}
