// The world's art, on small canvases for the page's panels.
import { drawItem } from './gear.js';
import { AT_REST, drawHero } from './heroes.js';
import { Pen } from './pen.js';

/** @import { Gear } from './items.js' */

const ICON_PIXELS = 80;
const FIGURE_PIXELS = 192;

/** @param {Gear} gear */
export function iconOf(gear) {
  const pen = Pen.offscreen(ICON_PIXELS, ICON_PIXELS);
  pen.ctx.setTransform(ICON_PIXELS / 32, 0, 0, ICON_PIXELS / 32, ICON_PIXELS / 2, ICON_PIXELS / 2);
  drawItem(pen, gear);
  pen.canvas.className = 'icon';
  return pen.canvas;
}

/** @param {number} hue @param {Pen} [pen] To draw over an earlier figure. */
export function figureOf(hue, pen = Pen.offscreen(FIGURE_PIXELS, FIGURE_PIXELS)) {
  const { canvas, ctx } = pen;
  ctx.reset();
  ctx.setTransform(canvas.width / 68, 0, 0, canvas.width / 68, canvas.width / 2, canvas.height * 0.89);
  pen.oval(0, 1, 14, 4, '#0000004d');
  drawHero(pen, AT_REST, hue, {});
  return canvas;
}
