/** @typedef {{ main: string, dark: string, side: string }} Livery A seat's two shades, and the colour of its side. */

export const SIDES = ['#4f9dff', '#f0524a'];
export const SIDE_NAMES = ['Blue', 'Red'];

/** By side. Allies are all cold or all warm. */
const SEATS = [
  [
    { main: '#4f9dff', dark: '#2657b0' },
    { main: '#4fe0d8', dark: '#178a8f' },
    { main: '#b49cff', dark: '#6547c2' },
  ],
  [
    { main: '#f0524a', dark: '#9c2428' },
    { main: '#ffa23e', dark: '#b55f14' },
    { main: '#ff8fc0', dark: '#b03c73' },
  ],
];

/** @type {Livery} For those who have no side yet. */
export const NEUTRAL = { main: '#f5c451', dark: '#a87820', side: '#f5c451' };

/** @param {number} side @param {number} [rank] Which of the side's seats. @returns {Livery} */
export const livery = (side, rank = 0) => ({ ...SEATS[side][rank % SEATS[side].length], side: SIDES[side] });
