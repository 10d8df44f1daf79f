// Shapes for a context that draws in metres.

/** @import { Point } from './fields.js' */

/** @typedef {CanvasRenderingContext2D} Pen */

export const TAU = 2 * Math.PI;
const GLOW_PIXELS = 64;

/** @param {HTMLCanvasElement} canvas @param {CanvasRenderingContext2DSettings} [settings] */
export function penOf(canvas, settings) {
  const pen = canvas.getContext('2d', settings);
  if (!pen) throw new Error('this browser cannot draw on a canvas');
  return pen;
}

/** @param {Pen} pen @param {Point} centre @param {number} radius @param {string} colour */
export function disc(pen, centre, radius, colour) {
  pen.fillStyle = colour;
  pen.beginPath();
  pen.arc(centre.x, centre.z, radius, 0, TAU);
  pen.fill();
}

/** @param {Pen} pen @param {Point} centre @param {number} radius @param {number} width @param {string} colour */
export function circle(pen, centre, radius, width, colour) {
  pen.strokeStyle = colour;
  pen.lineWidth = width;
  pen.beginPath();
  pen.arc(centre.x, centre.z, radius, 0, TAU);
  pen.stroke();
}

/** @param {Pen} pen @param {Point} from @param {Point} to @param {number} width @param {string} colour */
export function line(pen, from, to, width, colour) {
  pen.strokeStyle = colour;
  pen.lineWidth = width;
  pen.beginPath();
  pen.moveTo(from.x, from.z);
  pen.lineTo(to.x, to.z);
  pen.stroke();
}

/**
 * @param {Pen} pen
 * @param {number} x @param {number} z @param {number} width @param {number} depth
 * @param {string} colour
 */
export function box(pen, x, z, width, depth, colour) {
  pen.fillStyle = colour;
  pen.fillRect(x, z, width, depth);
}

/** @type {Map<string, HTMLCanvasElement>} By colour. Copying a picture is far cheaper than a gradient or a blur. */
const glows = new Map();

/** @param {Pen} pen @param {Point} centre @param {number} radius @param {string} colour As `#rrggbb`. */
export function glow(pen, centre, radius, colour) {
  const picture = glows.get(colour) ?? paintGlow(colour);
  glows.set(colour, picture);
  pen.globalCompositeOperation = 'lighter';
  pen.drawImage(picture, centre.x - radius, centre.z - radius, 2 * radius, 2 * radius);
  pen.globalCompositeOperation = 'source-over';
}

/** @param {string} colour */
function paintGlow(colour) {
  const picture = document.createElement('canvas');
  picture.width = GLOW_PIXELS;
  picture.height = GLOW_PIXELS;

  const pen = penOf(picture);
  const middle = GLOW_PIXELS / 2;
  const gradient = pen.createRadialGradient(middle, middle, 0, middle, middle, middle);
  gradient.addColorStop(0, `${colour}cc`);
  gradient.addColorStop(0.4, `${colour}40`);
  gradient.addColorStop(1, `${colour}00`);
  pen.fillStyle = gradient;
  pen.fillRect(0, 0, GLOW_PIXELS, GLOW_PIXELS);
  return picture;
}
