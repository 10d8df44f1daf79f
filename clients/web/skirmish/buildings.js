// Draws the bodies that do not move. The origin of each is the centre of its collider.

/** @import { Actor } from './actor.js' */
/** @import { Pen } from './pen.js' */

/** @param {Pen} pen @param {Actor} core @param {number} nowMs */
export function drawCore(pen, { radius, livery, hurtAtMs }, nowMs) {
  pen.oval('#0004', 0.15, 0.3, radius * 1.12, radius * 0.9);
  pen.outline = 0.06;
  for (const [size, top] of [
    [1, -0.1],
    [0.68, -0.42],
  ]) {
    pen.oval('#59616f', 0, top + 0.28, radius * size, radius * size * 0.75);
    pen.oval('#a3abb6', 0, top, radius * size, radius * size * 0.75);
  }
  for (const x of [-1.12, 1.12]) {
    pen.line('#6b4a2c', 0.07, x, 0, x, -1.6);
    const flutter = Math.sin(nowMs / 260 + x) * 0.07;
    pen.shape(livery.main, x, -1.6, x + Math.sign(x) * 0.65, -1.36 + flutter, x, -1.12);
  }
  pen.outline = 0;
  pen.oval(livery.dark, 0, -0.42, 0.66, 0.48);
  pen.oval(livery.main, 0, -0.42, 0.4, 0.28);
  pen.at(0, -1.85 + Math.sin(nowMs / 600) * 0.1, () => {
    const glow = pen.context.createRadialGradient(0, 0, 0.3, 0, 0, 1.8);
    glow.addColorStop(0, `${livery.main}aa`);
    glow.addColorStop(1, `${livery.main}00`);
    pen.context.fillStyle = glow;
    pen.context.fillRect(-1.8, -1.8, 3.6, 3.6);
    pen.outline = 0.06;
    pen.shape(livery.dark, 0, -1.2, 0.64, -0.2, 0, 1.15, -0.64, -0.2);
    pen.outline = 0;
    pen.shape(nowMs - hurtAtMs < 120 ? '#fff' : livery.main, 0, -1.2, 0.2, 0, 0, 1.15, -0.64, -0.2);
    pen.shape('#fff9', 0, -1.2, -0.26, -0.02, -0.64, -0.2);
    pen.shape('#fff4', 0, -1.2, 0.2, 0, -0.26, -0.02);
  });
}

/**
 * A barrel.
 * @param {Pen} pen
 * @param {Actor} blocker
 */
export function drawBlocker(pen, { radius }) {
  pen.oval('#0004', 0.08, 0.2, radius * 1.1, radius * 0.7);
  pen.outline = 0.055;
  pen.shape('#9a6634', -0.4, -0.42, 0.4, -0.42, 0.48, -0.05, 0.4, 0.3, 0, 0.42, -0.4, 0.3, -0.48, -0.05);
  pen.oval('#d3a163', 0, -0.42, 0.4, 0.2);
  pen.outline = 0;
  for (const y of [-0.14, 0.12]) pen.line('#47505e', 0.07, -0.44, y, 0, y + 0.12, 0.44, y);
}
