import { drawHelmet, drawShield, drawWeapon } from './gear.js';
import { mix } from './noise.js';
import { INK } from './pen.js';

/** @import { Outfit } from './items.js' */
/** @import { Pen } from './pen.js' */

/**
 * The moment of a figure's animation. Figures are drawn facing east, and mirrored to face west.
 * @typedef {object} Stance
 * @property {number} time Seconds, offset for each figure so that a crowd does not breathe in step.
 * @property {number} step From -1 to 1 as the legs swing; 0 at rest.
 * @property {number} swing From 0 to 1 through a blow; 1 between blows.
 * @property {boolean} away Its back is to the viewer.
 */

const SKINS = ['#ffd9b3', '#f2bd8f', '#c98c5e', '#8f5d3d'];
const HAIRS = ['#5a3623', '#f0c658', '#2f2a3d', '#c2542d', '#e6e2ea'];

/** @type {Stance} */
export const AT_REST = { time: 1, step: 0, swing: 1, away: false };

/**
 * @param {Pen} pen
 * @param {Stance} stance
 * @param {number} hue It also chooses the skin, the hair and the hat.
 * @param {Outfit} outfit
 */
export function drawHero(pen, { time, step, swing, away }, hue, { Weapon, Head, Offhand }) {
  const [dark, cloth, light] = [30, 50, 68].map((lightness) => `hsl(${hue} 66% ${lightness}%)`);
  const skin = SKINS[hue % SKINS.length];
  const cape = () => {
    const trail = Math.abs(step) * 4 + Math.sin(time * 3) * 1.2;
    pen.polygon([-7, -25, 6, -25, away ? 8 : 2, -7, -3 - trail, -5, -12 - trail, -8], dark, INK);
  };

  for (const side of [-1, 1]) {
    const foot = side * (3.4 + step * 5);
    pen.limb([side * 3, -10, foot, -2 - Math.max(0, side * step) * 2.5], '#5b3d2e', 4.8, INK);
  }
  pen.at(0, Math.sin(time * 2.4) * 0.5 - Math.abs(step) * 2, step * 0.04, () => {
    if (!away) cape();
    pen.at(7, -17, bladeAngle(swing) + step * 0.15, () => {
      if (Weapon) pen.at(3.5, 0, 0, () => drawWeapon(pen, Weapon));
      pen.oval(3.5, -0.5, 2.7, 2.7, skin, INK);
    });
    pen.shape('M-6-26H6Q9-18 8.5-9Q0-6-8.5-9Q-9-18-6-26', cloth, INK);
    pen.box(-8.4, -15, 16.8, 3, '#4a3126');
    if (away) {
      cape();
      if (Offhand) pen.at(-1, -17, 0, () => drawShield(pen, Offhand, light));
    } else {
      pen.box(0, -15.5, 4, 4, '#ffd45e', 1);
      if (Offhand) pen.at(-7 - step, -16, 0, () => drawShield(pen, Offhand, light));
      else pen.oval(-7.5 - step, -15, 2.7, 2.7, skin, INK);
    }
    pen.at(0.5, -34, 0, () => {
      drawHead(pen, skin, HAIRS[hue % HAIRS.length], away, time % 4 < 0.12);
      if (Head) drawHelmet(pen, Head, cloth);
      else drawHat(pen, hue % 3, dark, cloth, light);
    });
  });
  if (Weapon && swing < 0.75) drawSlash(pen, swing / 0.75);
}

/** @param {number} swing */
function bladeAngle(swing) {
  return swing < 0.35 ? mix(-0.7, 2.1, swing / 0.35) : mix(2.1, 0.55, (swing - 0.35) / 0.65);
}

/** @param {Pen} pen @param {number} share */
function drawSlash(pen, share) {
  pen.faded(1 - share ** 2, () =>
    pen.at(8, -18, mix(-0.7, 0.7, Math.sqrt(share)), () => pen.shape('M8-30Q44-14 26 22Q31-8 8-30', '#ffffffe6')),
  );
}

/** @param {Pen} pen @param {string} skin @param {string} hair @param {boolean} away @param {boolean} blinks */
function drawHead(pen, skin, hair, away, blinks) {
  pen.oval(0, 0, 10.5, 9.6, away ? hair : skin, INK);
  if (away) return;
  pen.shape('M-10.5 3Q-13-11 0-10.5Q11-11 10.6-1Q6-2 3-5.5Q0-1-5-2L-7 5Z', hair);
  for (const x of [0.4, 6.4]) pen.oval(x, 2, 1.35, blinks ? 0.4 : 2.1, INK);
  pen.oval(-2.6, 5.4, 2, 1.1, '#ff6f6f55');
}

/** @param {Pen} pen @param {number} style @param {string} dark @param {string} cloth @param {string} light */
function drawHat(pen, style, dark, cloth, light) {
  if (style === 0) {
    pen.shape('M-11-4Q-14-15-3-15Q9-16 11.5-5Q0-8-11-4', cloth, INK);
    pen.line('M-10.5-4.5Q0-8.5 11-5.5', light, 2.4);
    pen.oval(-4, -16, 2.6, 2.4, light, INK);
  } else if (style === 1) {
    pen.shape('M-4-10Q-8-20-15-20Q-13-12-6-8Z', '#fff6e0', INK);
    pen.shape('M-13-2Q-9-15 1-14Q8-12 15-3Q2-7-13-2', cloth, INK);
    pen.line('M-11-3.5Q2-8 13-4', dark, 2);
  } else {
    pen.line('M-10-3Q0-7.5 10-4M-10-3l-5 4M-10-3l-6-1', light, 2.6);
  }
}
