// Shapes in the world's coordinates, for a context that `Camera.apply` has set up.
import { project } from './camera.js';

/** @import { Box } from './boxes.js' */
/** @import { Point } from './fields.js' */

/** @typedef {CanvasRenderingContext2D} Pen */
/** @typedef {{ hue: number, saturation: number, lightness: number }} Material */

/** @param {Material} material @param {number} [light] 1 is a top face's. */
export const shade = ({ hue, saturation, lightness }, light = 1) => `hsl(${hue} ${saturation}% ${lightness * light}%)`;

/** @param {number} a @param {number} b @returns {number} From 0 to 1, and the same for the same arguments. */
export function noise(a, b) {
  const wave = Math.sin(a * 127.1 + b * 311.7) * 43758.5453;
  return wave - Math.floor(wave);
}

/** @param {Pen} pen @param {Point[][]} paths */
function trace(pen, paths) {
  pen.beginPath();
  for (const path of paths) {
    const [first, ...rest] = path.map(project);
    pen.moveTo(first.x, first.y);
    for (const { x, y } of rest) pen.lineTo(x, y);
  }
}

/** @param {Pen} pen @param {Point[]} corners @param {string} colour */
export function fillPolygon(pen, corners, colour) {
  trace(pen, [corners]);
  pen.fillStyle = colour;
  pen.fill();
}

/** @param {Pen} pen @param {Point[][]} paths @param {string} colour @param {number} width */
export function strokePaths(pen, paths, colour, width) {
  trace(pen, paths);
  pen.strokeStyle = colour;
  pen.lineWidth = width;
  pen.stroke();
}

/** Starts a path round a level circle. @param {Pen} pen @param {Point} centre @param {number} radius */
export function traceCircle(pen, centre, radius) {
  const { x, y } = project(centre);
  pen.beginPath();
  pen.ellipse(x, y, radius * Math.SQRT2, radius * Math.SQRT1_2, 0, 0, 2 * Math.PI);
}

/** @param {Box} box @param {number} y @returns {Point[]} The box's corners at that height, as a closed path. */
export function rim({ min, max }, y) {
  const back = { x: min.x, y, z: min.z };
  return [back, { ...back, x: max.x }, { ...max, y }, { ...back, z: max.z }, back];
}

/** @param {Pen} pen @param {Box} box @param {Material} material */
export function fillBox(pen, box, material) {
  const top = rim(box, box.max.y);
  const bottom = rim(box, box.min.y);
  // The first face is the whole outline, so that no background shows in the seams between faces.
  fillPolygon(pen, [top[0], top[1], bottom[1], bottom[2], bottom[3], top[3]], shade(material, 0.6));
  fillPolygon(pen, [top[2], top[3], bottom[3], bottom[2]], shade(material, 0.8));
  fillPolygon(pen, top, shade(material));
}

/** @param {Box} box @param {number} y @returns {Point[]} A level line round the two sides that are in view. */
export const belt = (box, y) => rim(box, y).slice(1, 4);
