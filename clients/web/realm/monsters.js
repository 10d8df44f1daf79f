import { INK } from './pen.js';

/** @import { Stance } from './heroes.js' */
/** @import { Pen } from './pen.js' */
/** @typedef {{ draw(pen: Pen, stance: Stance): void, height: number, reach: number }} Species In art units. */

const BONE = '#efe9d6';

/** @type {Species['draw']} */
function slime(pen, { time, step }) {
  const wobble = Math.sin(time * 4) * 0.06 + step * 0.1;
  pen.at(0, -Math.abs(step) * 5, 0, () => {
    pen.ctx.scale(1 - wobble, 1 + wobble);
    pen.shape(
      'M-16-4Q-17-17-5-22Q-1-24 0-28Q4-23 7-21Q17-16 16-4Q15 2 0 2T-16-4',
      pen.fade(-26, 2, '#7ff0e4', '#1fa3c4'),
      '#124a66',
    );
    pen.line('M-11-12Q-10-16-6-18', '#ffffffd9', 2.6);
    pen.line('M-9-2Q0 0 9-2', '#b8fff766', 2);
    for (const x of [0, 9]) {
      pen.oval(x, -11, 2, 2.9, '#10304a');
      pen.oval(x + 0.6, -12.2, 0.8, 0.9, '#ffffff');
    }
    pen.line('M2.5-6.5q2 2 4 0', '#10304a', 1.1);
  });
}

/** @type {Species['draw']} */
function wolf(pen, { time, step, swing }) {
  const dark = '#555b70';
  const fur = '#838aa0';
  const pale = '#d9dde6';
  for (const [x, side] of [
    [-9, 1],
    [10, -1],
  ])
    pen.limb([x, -12, x + side * step * 6, -2], dark, 3.8, INK);
  pen.at(-15, -19, Math.sin(time * 5) * 0.18, () => pen.shape('M2 2Q-10 4-15-9Q-5-9 2-3Z', dark, INK));
  for (const [x, side] of [
    [-13, -1],
    [6, 1],
  ])
    pen.limb([x, -12, x + side * step * 6, -1], fur, 4.2, INK);
  pen.shape('M-17-17Q-16-25-4-24L0-28L3-26L7-30L15-22Q16-11 7-9Q-3-12-11-10Q-18-10-17-17', fur, INK);
  pen.shape('M-16-20Q-13-25-4-24L0-28L3-26L7-30L8-22Q-3-18-16-20', dark);
  pen.shape('M6-18L15-20Q15-12 8-9L7-13L4-13Z', pale);
  pen.at(13, -24, Math.sin(swing * Math.PI) * 0.5 + step * 0.06, () => {
    pen.shape('M-7 2L-6-13L-1-7L3-13L5-5L8-2L15 0Q15 6 6 6Q-3 9-7 2', fur, INK);
    pen.shape('M2 3L15 1.5Q14 6 6 6L0 7Z', pale);
    pen.oval(14.5, 0.5, 1.9, 1.6, INK);
    pen.line('M2-2.5l3 1.2', '#ffd23c', 2);
  });
}

/** @type {Species['draw']} */
function toad(pen, { time, step, swing }) {
  const dark = '#6b4790';
  const hide = '#9468b8';
  pen.at(0, -Math.abs(step) * 8, step * -0.1, () => {
    pen.shape('M-17-4Q-18-20-1-23Q15-26 19-13Q19-1 5 0H-10Z', hide, INK);
    pen.oval(9, -6, 8.5, 5 + Math.sin(time * 3) * 1.1, '#f0dc9a');
    pen.oval(-11, -6, 8, 6.5, dark, INK);
    pen.limb([-13, 0, -4, 0.5], dark, 3, INK);
    pen.limb([2, -7, 3, 0, 7, 0.5], dark, 3, INK);
    for (const [x, y] of [
      [-10, -16],
      [-4, -19],
      [-3, -14],
    ])
      pen.oval(x, y, 1.9, 1.5, '#d4ee6a');
    for (const x of [13, 4]) {
      pen.oval(x, -23, 4.2, 4.2, '#ffd23c', INK);
      pen.box(x - 2, -24, 5, 2, INK, 1);
    }
    pen.line('M3-13Q11-10 18.5-13', INK, 1.2);
    if (swing < 1) pen.limb([15, -12, 16 + Math.sin(swing * Math.PI) * 24, -14], '#ff7f9c', 3, INK);
  });
}

/** @type {Species['draw']} */
function scorpion(pen, { time, step, swing }) {
  const dark = '#7a2626';
  const shell = '#c0432f';
  const shine = '#f08a5a';
  for (let leg = 0; leg < 4; leg++) {
    const x = leg * 5 - 10;
    pen.limb([x, -7, x - 4, -4, x - 4 + (leg % 2 ? step : -step) * 3, 2], dark, 1.8, INK);
  }
  pen.at(-12, -9, Math.sin(time * 2.5) * 0.08 + Math.sin(swing * Math.PI) * 0.8, () => {
    pen.shape('M6-27Q16-29 17-18Q13-23 7-22Z', '#ffe08a', INK);
    for (const [x, y, radius] of [
      [-2, -2, 4.8],
      [-6, -9, 4.4],
      [-6, -16, 4.1],
      [-2, -22, 3.9],
      [5, -25, 4.2],
    ]) {
      pen.oval(x, y, radius, radius, shell, INK);
      pen.oval(x - 1, y - 1.4, 1.7, 1.1, shine);
    }
  });
  const claw = (/** @type {number} */ x, /** @type {number} */ y) =>
    pen.at(x, y, Math.sin(time * 4 + x) * 0.14, () => {
      pen.limb([-8, 0, 0, 0], dark, 2.6, INK);
      pen.shape('M-1 0Q2-8 12-3L5-.5L11 3Q2 7-1 0', shell, INK);
    });
  claw(16, -14);
  pen.oval(0, -9, 13.5, 7, shell, INK);
  pen.line('M-7-14q-2 5 0 10M-1-15q-2 6 0 12', dark, 1.2);
  pen.line('M1-13.5l5 .5', shine, 1.6);
  for (const x of [7, 11]) pen.oval(x, -10, 1.3, 1.6, '#ffe95e');
  claw(14, -2);
}

/** @type {Species['draw']} */
function skeleton(pen, { time, step, swing }) {
  for (const side of [-1, 1])
    pen.limb([side * 3, -14, side * (4 + step * 3), -7, side * (3.5 + step * 6), -1], BONE, 2.4, INK);
  pen.at(0, -Math.abs(step) * 1.5, Math.sin(time * 2) * 0.04, () => {
    pen.at(9, -20, 0.5 + Math.sin(swing * Math.PI) * 1.5, () => {
      pen.shape('M0 2V-18Q2-24 7-26Q4-16 4-3V2Z', '#b08a6a', INK);
      pen.limb([-2, -2, 6, -2], '#5b3d2e', 2, INK);
    });
    pen.limb([-5, -27, -9, -21, -8 - step * 3, -15], BONE, 2.2, INK);
    pen.limb([5, -27, 10, -20], BONE, 2.2, INK);
    pen.shape('M-6-28H6L4-15H-4Z', '#3b3148', INK);
    pen.line('M0-29V-15M-6-27H6M-5-23.5H5M-4-20H4', BONE, 1.9);
    pen.shape('M-6-16H6L7-9L3-11L0-8L-3-11L-7-9Z', '#8a3548', INK);
    pen.shape('M-9-38Q-9-47 1-47T10-38Q10-34 7-33V-29H-3V-33Q-9-33-9-38', BONE, INK);
    for (const x of [-1, 6]) {
      pen.oval(x, -38, 2.6, 2.9, INK);
      pen.oval(x + 0.3, -38, 1.1, 1.1, '#6ff0ff');
    }
    pen.line('M0-31.5v2M2.2-31.5v2M4.4-31.5v2', INK, 0.8);
  });
}

/** @type {Species['draw']} */
function bat(pen, { time }) {
  const flap = Math.sin(time * 13);
  pen.at(0, -26 + flap * 2, 0, () => {
    for (const side of [-1, 1]) {
      pen.at(side * 4, -1, side * flap * 0.55, () => {
        pen.ctx.scale(side, 1);
        pen.shape('M0-2L10-11Q20-9 25 2Q19-1 16 5Q11 1 8 7Q5 3 0 5Z', '#c0609f', INK);
        pen.line('M1-2L10-10L16 4M10-10L8 5', '#6e3572', 1.2);
      });
    }
    pen.shape('M-7 0L-7-14L-2-8H2L7-14L7 0Q7 9 0 9T-7 0', '#8657a8', INK);
    for (const x of [-2.2, 3.6]) pen.oval(x, -2, 1.7, 1.9, '#ffe95e');
    pen.shape('M-2 2.5l1 3l1-3M1.5 2.5l1 3l1-3', '#ffffff');
  });
}

/** @type {Species['draw']} */
function yeti(pen, { time, step, swing }) {
  const edge = '#33436b';
  const shade = '#b4c8e6';
  const fur = '#f7fbff';
  const skin = '#6c93cc';
  const arm = (/** @type {number} */ x, /** @type {number} */ angle) =>
    pen.at(x, -34, angle, () => {
      pen.oval(0, 22, 5, 4.6, skin, edge);
      pen.shape('M-5-3Q0-7 5-3Q8 8 6 20L3 17L0 21L-3 17L-6 20Q-8 8-5-3', pen.fade(0, 20, fur, shade), edge);
    });
  for (const side of [-1, 1]) pen.limb([side * 7, -12, side * (8 + step * 4), -3], shade, 9, edge);
  pen.at(0, Math.sin(time * 2) * 0.8 - Math.abs(step) * 2, step * 0.05, () => {
    arm(16, -0.25 - step * 0.3 - Math.sin(swing * Math.PI) * 2);
    pen.shape('M-7-47Q-16-48-14-58Q-11-53-4-52ZM12-47Q20-49 18-58Q15-53 9-52Z', '#d9b98a', edge);
    pen.shape(
      'M-16-12Q-22-34-11-45Q-7-53 0-53L3-57L5-53Q14-51 16-42Q21-28 16-12L11-8L7-11L1-7L-4-11L-10-8Z',
      pen.fade(-45, -6, fur, fur, shade),
      edge,
    );
    pen.box(-5, -46, 18, 15, skin, 6.5);
    pen.line('M-1-42l3.5 1.4M10-42l-3 1.4', INK, 1.9);
    pen.box(-0.5, -37.5, 10, 4, INK, 2);
    pen.shape('M0-33.5l1.3-3.5l1.3 3.5M6.4-33.5l1.3-3.5l1.3 3.5', '#ffffff');
    arm(-14, 0.22 + step * 0.3);
  });
}

/** @type {Species['draw']} */
function imp(pen, { time, step, swing }) {
  const dark = '#a12335';
  const hide = '#f04e3e';
  pen.glow(0, -20, 34, '#ff5a2a', 0.3);
  pen.at(0, Math.sin(time * 5) * 1.5 - 3, 0, () => {
    pen.limb([-4, -10, -13, -7, -18, -13], dark, 1.8, INK);
    pen.shape('M-21-11L-20-19L-14-14Z', dark, INK);
    pen.at(-4, -20, Math.sin(time * 9) * 0.25, () =>
      pen.shape('M0 0L-9-13Q-18-10-20-1Q-15-4-12 1Q-7-2-4 4Z', '#7a1f3d', INK),
    );
    for (const side of [-1, 1]) pen.limb([side * 3, -9, side * (3 + step * 4), -2], dark, 3.2, INK);
    pen.at(11, -15, 0.2 + Math.sin(swing * Math.PI) * 1.3, () => {
      const fork = 'M0 12V-25M-4-24V-19Q0-15 4-19V-24';
      pen.line(fork, INK, 4);
      pen.line(fork, '#ffc94a', 1.7);
    });
    pen.oval(0, -14, 6.5, 7, hide, INK);
    pen.limb([4, -17, 11, -15], hide, 2.8, INK);
    pen.shape('M-7-31Q-11-37-7-42Q-6-36-2-34ZM8-31Q12-37 8-42Q7-36 3-34Z', '#ffe9b8', INK);
    pen.oval(0.5, -27, 9, 8, hide, INK);
    pen.shape('M-3.5-30L1-27.5Q-3-25-3.5-30M8-30L4-27.5Q8-25 8-30', '#fff05e');
    pen.shape('M-2-23.5Q2.5-22 7-23.5Q2.5-18-2-23.5', '#ffffff');
  });
}

/** @type {Map<string, Species>} */
const SPECIES = new Map([
  ['Slime', { draw: slime, height: 29, reach: 17 }],
  ['Wolf', { draw: wolf, height: 37, reach: 23 }],
  ['Toad', { draw: toad, height: 29, reach: 19 }],
  ['Scorpion', { draw: scorpion, height: 39, reach: 22 }],
  ['Skeleton', { draw: skeleton, height: 48, reach: 14 }],
  ['Bat', { draw: bat, height: 43, reach: 17 }],
  ['Yeti', { draw: yeti, height: 58, reach: 23 }],
  ['Imp', { draw: imp, height: 46, reach: 15 }],
]);

/** @param {string} name A newer server may have species that this page lacks. @returns {Species} */
export const speciesOf = (name) => SPECIES.get(name) ?? { draw: slime, height: 29, reach: 17 };
