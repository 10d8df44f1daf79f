// Small things that lie flat enough to be painted into the ground.
import { pick } from './noise.js';
import { TURN } from './pen.js';

/** @import { Pen } from './pen.js' */
/** @import { Theme } from './themes.js' */
/** @typedef {(pen: Pen, theme: Theme, roll: () => number) => void} Painter */

/** @type {Painter} */
function flowers(pen, theme, roll) {
  const colour = pick(theme.petals, roll());
  pen.oval(1, 1, 4, 1.6, theme.shadow);
  pen.line('M0 0V-7M0 0l-3-3M0 0l3-3', '#3f7d3f', 1.3);
  for (let petal = 0; petal < 5; petal++) {
    const angle = (petal / 5) * TURN + 0.3;
    pen.oval(Math.cos(angle) * 2.5, Math.sin(angle) * 2.2 - 8, 1.9, 1.8, colour);
  }
  pen.oval(0, -8, 1.4, 1.4, '#f2a31f');
}

/** @type {Painter} */
function tufts(pen, theme) {
  const blades = 'M-5 0Q-6-6-9-9Q-4-7-2-3Q-3-10 0-14Q2-8 2-3Q4-8 9-10Q6-5 5 0Z';
  pen.oval(1, 0, 7, 2.2, theme.shadow);
  pen.shape(blades, theme.ground[3]);
  pen.shape(blades, pen.fade(-14, 0, '#f4ffb066', '#0c301c73'));
}

/** @type {Painter} */
function reeds(pen, theme, roll) {
  pen.oval(1, 0, 6, 2, theme.shadow);
  pen.line('M-2 0Q-3-8-8-13M2 0Q3-7 8-11', '#8ba35a', 1.4);
  pen.at(0, 0, roll() * 0.4 - 0.2, () => {
    pen.line('M0 0V-22', '#9db368', 1.2);
    pen.line('M0-14v-5', '#5d3b26', 3.4);
  });
}

/** @type {Painter} */
function toadstools(pen, theme, roll) {
  pen.oval(1, 0.5, 5, 1.8, theme.shadow);
  pen.line('M0 0V-4', '#efe6d0', 2.8);
  pen.shape('M-5.5-4Q-5-10 0-10T5.5-4Q0-2.5-5.5-4', pick(theme.petals, roll()));
  pen.oval(-2, -7, 1.1, 0.9, '#ffffffd9');
  pen.oval(2, -6, 0.9, 0.8, '#ffffffd9');
}

/** @type {Painter} */
function glowcaps(pen, theme, roll) {
  const share = roll();
  pen.glow(0, -5, 26, pick(theme.petals, share), 0.35);
  toadstools(pen, theme, () => share);
}

/** @type {Painter} */
function scrub(pen, theme, roll) {
  pen.oval(2, 0.5, 6, 1.8, theme.shadow);
  pen.line('M0 0L-7-6M0 0L-3-10M0 0L2-11M0 0L7-7M-2-6l-4-4M1-6l5-5', pick(theme.petals, roll()), 1.2);
}

/** @type {Painter} */
function bones(pen, theme, roll) {
  const bone = 'M-5 0H5M-6-1.2v2.4M6-1.2v2.4';
  const angle = roll() * 2 - 1;
  pen.at(0.6, 1.4, angle, () => pen.line(bone, theme.shadow, 2.6));
  pen.at(0, 0, angle, () => pen.line(bone, '#f1ead8', 2.2));
}

/** @type {Painter} */
function rubble(pen, theme) {
  pen.oval(1.5, 1, 6, 2.2, theme.shadow);
  pen.shape('M-5 1V-2L-2-5L3-4L5-1V1Q0 3-5 1', theme.stone[1]);
  pen.shape('M-5-2L-2-5L3-4L5-1L0 0Z', theme.stone[2]);
}

/** @type {Painter} */
function embers(pen, theme, roll) {
  const crack = 'M-11 2L-5-1L0 1L5-3L11-2M0 1L2 6M-5-1L-6-5';
  pen.glow(0, 0, 22, '#ff4a14', 0.3);
  pen.at(0, 0, roll() * TURN, () => {
    pen.line(crack, '#a8281a', 2.6);
    pen.line(crack, theme.petals[0], 1);
  });
}

export const DECOR = { flowers, tufts, reeds, toadstools, glowcaps, scrub, bones, rubble, embers };

/** @type {Record<Theme['texture'], Painter>} */
export const TEXTURES = {
  grass(pen, _theme, roll) {
    pen.line('M-3 0l-1.5-3M0 0v-4.5M3 0l1.5-3', roll() < 0.55 ? '#0c3a1c26' : '#f4ffb02e', 1.2);
  },
  ripples(pen, theme, roll) {
    if (roll() < 0.6) {
      pen.oval(0, 0, 1.1, 0.8, theme.shadow);
      return;
    }
    pen.faded(0.45, () => pen.line('M-12 1q6-4 12-1t12-1', theme.shadow, 1.3));
    pen.line('M-12-.5q6-4 12-1t12-1', '#ffffff47', 1.1);
  },
  cracks(pen, _theme, roll) {
    if (roll() < 0.7) pen.oval(0, 0, 1 + roll() * 2, 1.1, roll() < 0.5 ? '#ffffff14' : '#0000002b');
    else pen.at(0, 0, roll() * TURN, () => pen.line('M-9 1L-3-1L1 2L8 0M-3-1L-2-6', '#0000002e', 1.1));
  },
};
