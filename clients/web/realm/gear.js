// The art of items, on a hero or by themselves.
import { INK, TURN } from './pen.js';

/** @import { Gear } from './items.js' */
/** @import { Pen } from './pen.js' */

/** Dark and light shades, and the least power that earns them. */
const METALS = [
  { power: 8, dark: '#d8921c', light: '#ffe9a0' },
  { power: 4, dark: '#4f9fd8', light: '#c4f0ff' },
  { power: 0, dark: '#9aa6bd', light: '#e6ecf5' },
];
const LIVERY = '#d8504a';
const FLASK = 'M-3-11V-5A9 9 0 1 0 3-5V-11Z';

/** @param {Gear} gear */
const metalOf = ({ power }) => METALS.find((metal) => power >= metal.power) ?? METALS[METALS.length - 1];

/** @param {Pen} pen With the grip at the origin. @param {Gear} gear */
export function drawWeapon(pen, gear) {
  const { dark, light } = metalOf(gear);
  if (gear.sort === 'Axe') {
    pen.limb([0, 3, 0, -24], '#8a5a36', 2.4, INK);
    pen.shape('M-3-22H2Q6-23 8-27Q14-19 8-11Q6-15 2-16H-3Z', dark, INK);
    pen.shape('M8-27Q14-19 8-11Q9.5-19 8-27', light);
  } else {
    pen.limb([0, -4, 0, 2], '#8a5a36', 2.4, INK);
    pen.shape('M-2.5-5V-23L0-27L2.5-23V-5Z', light, INK);
    pen.shape('M0-5V-27L2.5-23V-5Z', dark);
    pen.limb([-4.5, -4.5, 4.5, -4.5], '#ffd45e', 2.2, INK);
  }
}

/** @param {Pen} pen @param {Gear} gear @param {string} livery */
export function drawShield(pen, gear, livery) {
  const { dark, light } = metalOf(gear);
  pen.shape('M-6.5-7H6.5V0Q6 6 0 9.5Q-6 6-6.5 0Z', light, INK);
  pen.shape('M-4.4-5H4.4V0Q4 4.4 0 6.9Q-4 4.4-4.4 0Z', livery);
  pen.oval(0, 0, 1.8, 1.8, dark);
}

/** @param {Pen} pen With the middle of the head at the origin. @param {Gear} gear @param {string} livery */
export function drawHelmet(pen, gear, livery) {
  const { dark, light } = metalOf(gear);
  pen.shape('M1-12Q-2-21-13-16Q-16-12-15-7Q-10-13-3-11Z', livery, INK);
  pen.shape('M-11.5 4V-2Q-11-13 0-13T11.5-2H-5L-6 5Z', light, INK);
  pen.line('M-10.5-3H10.5', dark, 2.2);
  pen.line('M-5-8.5q3-2.5 6-2', '#ffffff', 1.5);
}

/**
 * An item by itself, within 16 units of the origin.
 * @param {Pen} pen
 * @param {Gear} gear A sort that this page does not know is drawn as a gem.
 */
export function drawItem(pen, gear) {
  switch (gear.sort) {
    case 'Sword':
    case 'Axe':
      return pen.at(gear.sort === 'Axe' ? -10 : -8.5, 8.5, TURN / 8, () => drawWeapon(pen, gear));
    case 'Helmet':
      return pen.at(1.5, 6, 0, () => drawHelmet(pen, gear, LIVERY));
    case 'Shield':
      return pen.at(0, -1.5, 0, () => {
        pen.ctx.scale(1.4, 1.4);
        drawShield(pen, gear, LIVERY);
      });
    case 'Potion':
      return drawPotion(pen);
    case 'Pouch':
      return drawPouch(pen);
    default:
      return drawGem(pen);
  }
}

/** @param {Pen} pen */
function drawPotion(pen) {
  pen.shape(FLASK, '#dff3fa', INK);
  pen.inside(FLASK, () => pen.box(-10, 0, 20, 14, '#ee4466'));
  pen.limb([-3, -11.5, 3, -11.5], '#b98450', 3, INK);
  pen.line('M-5.5 3q0 4 3.5 5.5', '#ffffffb3', 1.5);
}

/** @param {Pen} pen */
function drawPouch(pen) {
  pen.shape('M-4-5L-8-12Q-3-10 0-12Q3-10 8-12L4-5Z', '#c99558', INK);
  pen.shape('M-4-5Q-13 1-11 8Q-10 12 0 12T11 8Q13 1 4-5Z', '#b07a43', INK);
  pen.line('M-6 1Q-8 4-7.5 7', '#dcae72', 1.6);
  pen.line('M-4.5-5H4.5M2-5l4 6M2-5l0 7', '#ffd45e', 1.7);
}

/** @param {Pen} pen */
function drawGem(pen) {
  pen.shape('M-6-9H6L12-2L0 12L-12-2Z', '#a56cf0', INK);
  pen.shape('M-6-9H6L4-2H-4Z', '#ecd9ff');
  pen.shape('M-12-2H-4L0 12Z', '#c79bff');
  pen.shape('M12-2H4L0 12Z', '#7446c6');
}
