// The units, seen from the side with their feet at the origin.

import { make } from './dom.js';
import { INK, Pen, contextOf } from './pen.js';

/** @import { Livery } from './colours.js' */

/** @typedef {{ livery: Livery, heading: number, stride: number, swing: number }} Pose */

const STEEL = '#dfe6ee';
const IRON = '#8794a6';
const SKIN = '#f3c9a0';
const WOOD = '#b98347';
const BOOT = '#4a382c';
const GOLD = '#f5c451';
/** Larger than their colliders, to be told apart when the whole map is in view. */
const SIZE = 1.15;

/** @type {Record<string, (pen: Pen, pose: Pose) => void>} */
const FIGURES = { Soldier: soldier, Archer: archer, Knight: knight };

/** @param {string | undefined} name Of a class. */
export const heightOf = (name) => SIZE * (name === 'Knight' ? 1.85 : 1.35);

/** @param {Pen} pen @param {string} name @param {Pose} pose */
export function drawFigure(pen, name, pose) {
  pen.at(0, -Math.abs(Math.sin(pose.stride)) * 0.07, () => {
    pen.context.scale(pose.heading * SIZE, SIZE);
    pen.context.translate(name === 'Archer' ? 0 : pose.swing * 0.14, 0);
    pen.outline = 0.055;
    (FIGURES[name] ?? soldier)(pen, pose);
  });
}

/** @param {string} name @param {Livery} livery */
export function portrait(name, livery) {
  const canvas = make('canvas', { width: 192, height: 192 });
  const pen = new Pen(contextOf(canvas));
  const scale = 160 / heightOf(name);
  pen.context.setTransform(scale, 0, 0, scale, 88, 174);
  pen.oval('#0005', 0, 0, 0.6, 0.12);
  drawFigure(pen, name, { livery, heading: 1, stride: 0, swing: 0 });
  return canvas;
}

/** @param {Pen} pen @param {number} stride */
function legs(pen, stride) {
  const step = Math.sin(stride) * 0.17;
  pen.line(BOOT, 0.14, -0.08, -0.35, -0.1 - step, -0.05);
  pen.line(BOOT, 0.14, 0.08, -0.35, 0.1 + step, -0.05);
}

/** @param {Pen} pen @param {Pose} pose */
function soldier(pen, { livery, stride, swing }) {
  legs(pen, stride);
  pen.shape(livery.main, -0.2, -0.78, 0.2, -0.78, 0.26, -0.27, -0.26, -0.27);
  pen.oval(SKIN, 0.02, -0.92, 0.19);
  pen.shape(STEEL, -0.24, -0.84, -0.21, -1.1, 0, -1.27, 0.21, -1.1, 0.26, -0.99, -0.05, -0.99, -0.08, -0.84);
  const sword = () => {
    pen.shape(STEEL, -0.05, -0.1, -0.05, -0.6, 0, -0.72, 0.05, -0.6, 0.05, -0.1);
    pen.line(GOLD, 0.05, -0.11, -0.1, 0.11, -0.1);
    pen.oval(SKIN, 0, 0, 0.07);
  };
  pen.at(0.3, -0.5, sword, 0.35 + swing * 1.6);
  pen.oval(STEEL, -0.14, -0.5, 0.24);
  pen.outline = 0;
  pen.oval(livery.side, -0.14, -0.5, 0.19);
  pen.oval(GOLD, -0.14, -0.5, 0.06);
  pen.oval(INK, 0.11, -0.91, 0.028);
}

/** @param {Pen} pen @param {Pose} pose */
function archer(pen, { livery, stride, swing }) {
  pen.line('#fff', 0.08, -0.3, -0.8, -0.38, -1);
  pen.line(WOOD, 0.14, -0.17, -0.45, -0.31, -0.83);
  legs(pen, stride);
  pen.shape(livery.dark, -0.13, -0.8, 0.14, -0.8, 0.21, -0.28, -0.32, -0.22);
  pen.shape(livery.main, -0.18, -0.72, -0.22, -1, -0.33, -1.22, 0.04, -1.17, 0.23, -1, 0.19, -0.72, 0, -0.62);
  pen.line(WOOD, 0.055, 0.3, -1.12, 0.47, -0.92, 0.54, -0.62, 0.47, -0.32, 0.3, -0.12);
  pen.line(SKIN, 0.08, 0.16, -0.6, 0.5, -0.62);
  pen.outline = 0;
  pen.line('#fff', 0.025, 0.3, -1.12, 0.12 + swing * 0.2, -0.62, 0.3, -0.12);
  pen.line(livery.side, 0.07, -0.2, -0.42, 0.15, -0.42);
  pen.oval(SKIN, 0.08, -0.9, 0.12);
  pen.oval(INK, 0.13, -0.92, 0.028);
}

/** @param {Pen} pen @param {Pose} pose */
function knight(pen, { livery, stride, swing }) {
  const coat = '#e8ddcb';
  const step = Math.sin(stride * 0.7) * 0.2;
  pen.line(BOOT, 0.1, -0.48, -0.68, -0.64, -0.58, -0.68, -0.32);
  for (const [hip, way] of [
    [-0.36, 1],
    [-0.22, -1],
    [0.22, 1],
    [0.36, -1],
  ]) {
    pen.line(coat, 0.1, hip, -0.4, hip + step * way, -0.04);
  }
  pen.shape(coat, 0.18, -0.72, 0.4, -1.1, 0.45, -1.22, 0.54, -1.09, 0.82, -0.86, 0.74, -0.74, 0.55, -0.81, 0.46, -0.45);
  pen.shape(livery.main, -0.5, -0.72, -0.3, -0.8, 0.28, -0.8, 0.5, -0.6, 0.48, -0.27, -0.54, -0.27);
  pen.shape(livery.dark, -0.12, -1.25, -0.46 - Math.abs(step), -0.78, -0.1, -0.75);
  pen.shape(IRON, -0.19, -1.24, 0.15, -1.24, 0.13, -0.76, 0.16, -0.48, 0, -0.48, -0.17, -0.78);
  pen.line(livery.side, 0.12, -0.02, -1.6, -0.14, -1.72, -0.32, -1.62);
  pen.shape(STEEL, -0.18, -1.22, -0.18, -1.5, 0, -1.59, 0.17, -1.5, 0.19, -1.22);
  const lance = () => {
    pen.shape(livery.side, 0, -0.95, -0.3, -0.8, 0, -0.7);
    pen.line(WOOD, 0.05, 0, 0.25, 0, -0.95);
    pen.shape(STEEL, -0.06, -0.95, 0, -1.17, 0.06, -0.95);
  };
  pen.at(0.16, -0.92, lance, 0.62 + swing * 1.1);
  pen.outline = 0;
  pen.line(GOLD, 0.06, -0.5, -0.31, 0.45, -0.31);
  pen.line(INK, 0.045, 0.02, -1.41, 0.17, -1.41);
  pen.oval(INK, 0.58, -0.98, 0.028);
}
