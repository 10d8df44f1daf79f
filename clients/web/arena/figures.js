// How fighters and rockets look.
import { DANGER, FIRE, NIGHT } from './colours.js';
import { box, circle, disc, glow } from './pen.js';

/** @import { Point } from './fields.js' */
/** @import { Pen } from './pen.js' */

/** @typedef {Point & { facing: number }} Pose */

const CENTRE = { x: 0, z: 0 };
const STEEL = '#d5deee';
const BAR_WIDTH = 1.2;
const NAME_PIXELS = 11;
const NAME_CHARACTERS_MAX = 16;

/** Makes +x the way that a pose faces. @param {Pen} pen @param {Pose} pose */
function turnTo(pen, { x, z, facing }) {
  pen.translate(x, z);
  pen.rotate(Math.PI / 2 - facing);
}

/**
 * The hull is as large as the body that shots hit.
 * @param {Pen} pen
 * @param {Pose} pose
 * @param {{ radius: number, colour: string, recoil: number }} look `recoil` goes from 0 to 1.
 */
export function drawFighter(pen, pose, { radius, colour, recoil }) {
  pen.globalAlpha = 0.4;
  glow(pen, pose, 3.2 * radius, colour);
  pen.globalAlpha = 1;
  disc(pen, { x: pose.x + 0.07, z: pose.z + 0.12 }, radius * 1.05, '#00000070');

  pen.save();
  turnTo(pen, pose);
  pen.scale(radius, radius);
  const kick = 0.35 * recoil;
  box(pen, 0.3 - kick, -0.26, 1.6, 0.52, NIGHT);
  box(pen, 0.4 - kick, -0.15, 1.42, 0.3, STEEL);
  box(pen, 1.55 - kick, -0.22, 0.3, 0.44, colour);

  disc(pen, CENTRE, 1.06, NIGHT);
  disc(pen, CENTRE, 0.96, colour);
  box(pen, -1, -0.12, 0.6, 0.24, NIGHT);
  disc(pen, CENTRE, 0.62, '#141b2a');

  // The visor.
  pen.strokeStyle = '#fff';
  pen.lineWidth = 0.2;
  pen.beginPath();
  pen.arc(0, 0, 0.34, -0.95, 0.95);
  pen.stroke();
  pen.restore();
}

/** Sets the player's fighter apart from a teammate. @param {Pen} pen @param {Point} place @param {number} radius */
export function drawOwnMark(pen, place, radius) {
  circle(pen, place, radius + 0.2, 0.05, '#ffffffb0');
}

/**
 * The name and the health bar over a fighter.
 * @param {Pen} pen
 * @param {Point & { name: string, colour: string }} fighter
 * @param {number} health From 0 to 1.
 * @param {number} scale CSS pixels to a metre. A name keeps its size, so that it can be read in a small window.
 */
export function drawLabel(pen, { x, z, name, colour }, health, scale) {
  const left = x - BAR_WIDTH / 2;
  const top = z - 0.98;
  box(pen, left - 0.04, top - 0.04, BAR_WIDTH + 0.08, 0.22, NIGHT);
  box(pen, left, top, BAR_WIDTH * health, 0.14, health <= 0.4 ? DANGER : colour);

  const characters = [...name];
  const isTooLong = characters.length > NAME_CHARACTERS_MAX;
  const shown = isTooLong ? `${characters.slice(0, NAME_CHARACTERS_MAX).join('')}…` : name;
  pen.save();
  pen.translate(x, top);
  pen.scale(1 / scale, 1 / scale);
  pen.font = `600 ${NAME_PIXELS}px system-ui, sans-serif`;
  pen.textAlign = 'center';
  pen.fillStyle = NIGHT;
  pen.fillText(shown, 1, -4);
  pen.fillStyle = '#e8eef8';
  pen.fillText(shown, 0, -5);
  pen.restore();
}

/** @param {Pen} pen @param {Pose} pose */
export function drawRocket(pen, pose) {
  pen.save();
  turnTo(pen, pose);
  glow(pen, { x: -0.4, z: 0 }, 1.1, '#ff6a2b');
  drawFlame(pen, 1.5 + 0.4 * Math.random(), 0.16, '#ff8a2b90');
  drawFlame(pen, 0.9 + 0.2 * Math.random(), 0.1, FIRE);
  box(pen, -0.34, -0.2, 0.14, 0.4, DANGER);
  disc(pen, { x: 0.12, z: 0 }, 0.13, DANGER);
  box(pen, -0.3, -0.12, 0.4, 0.24, STEEL);
  pen.restore();
}

/** @param {Pen} pen @param {number} length @param {number} halfWidth @param {string} colour */
function drawFlame(pen, length, halfWidth, colour) {
  pen.fillStyle = colour;
  pen.beginPath();
  pen.moveTo(-0.3, -halfWidth);
  pen.lineTo(-length, 0);
  pen.lineTo(-0.3, halfWidth);
  pen.fill();
}
