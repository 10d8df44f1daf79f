import { groundOf, roadDistance } from './ground.js';
import { hash } from './noise.js';
import { Pen, contextOf } from './pen.js';

/** @type {{ key: string, picture: HTMLCanvasElement } | undefined} Kept, for it is slow and a resize needs it again. */
let ground;

/**
 * Paints a map over a whole canvas.
 * @param {HTMLCanvasElement} canvas
 * @param {string[]} rows A character a square metre: `#` is rock, `T` a tree and `~` water.
 */
export function paintTerrain(canvas, rows) {
  const key = rows.join('\n');
  if (ground?.key !== key) ground = { key, picture: groundOf(rows) };
  const pen = new Pen(contextOf(canvas));
  pen.context.setTransform(canvas.width / rows[0].length, 0, 0, canvas.height / rows.length, 0, 0);
  pen.context.drawImage(ground.picture, 0, 0, rows[0].length, rows.length);
  const tiles = rows.flatMap((row, z) => [...row].map((tile, x) => ({ tile, x, z, luck: hash(x + 99, z) })));
  for (const { tile, x, z, luck } of tiles) {
    pen.at(x + hash(x, z + 99), z + hash(x + 7, z + 31), () => {
      if (tile === '.') litter(pen, luck, roadDistance(rows, x + 0.5, z + 0.5) < 1.4);
    });
    if (tile === '~' && luck < 0.3) pen.line('#fff4', 0.05, x + 0.3, z + 0.5, x + 0.5, z + 0.44, x + 0.7, z + 0.5);
    if (tile === '#' || tile === 'T') pen.oval('#10200f55', x + 0.68, z + 0.78, 0.72, 0.45);
  }
  for (const { tile, x, z, luck } of tiles) {
    // Each is drawn a little off its tile, or they would all stand in rows.
    const east = 0.38 + hash(x + 3, z + 57) * 0.24;
    const south = 0.38 + hash(x + 41, z + 5) * 0.24;
    if (tile === 'T') pen.at(x + east, z + south, () => tree(pen, luck));
    if (tile === '#') pen.at(x + east, z + south, () => rock(pen, luck), (east - south) * 1.6);
  }
}

/** @param {Pen} pen @param {number} luck @param {boolean} onRoad */
function litter(pen, luck, onRoad) {
  if (onRoad) {
    if (luck < 0.3) pen.oval('#6d5d4466', 0, 0, 0.06 + luck / 5, 0.06);
  } else if (luck < 0.4) {
    pen.line(luck < 0.25 ? '#37692f99' : '#b0d47499', 0.045, -0.13, -0.16, -0.05, 0, 0, -0.23, 0.05, 0, 0.14, -0.15);
  } else if (luck > 0.93) {
    for (const [x, y] of [
      [0, 0],
      [0.22, 0.1],
      [-0.08, 0.2],
    ])
      pen.oval(luck > 0.965 ? '#fff6e0' : '#f7d65a', x, y, 0.055);
  }
}

/** @param {Pen} pen @param {number} luck */
function rock(pen, luck) {
  const top = -0.5 - luck * 0.35;
  const lean = (((luck * 17) % 1) - 0.5) * 0.4;
  const shade = (/** @type {number} */ light) => `hsl(215 9% ${light + ((luck * 53) % 1) * 8}%)`;
  pen.outline = 0.035;
  pen.shape(
    shade(34),
    -0.58,
    0.3,
    -0.5,
    -0.25,
    lean - 0.2,
    top,
    lean + 0.3,
    top + 0.1,
    0.58,
    -0.1,
    0.54,
    0.38,
    0,
    0.52,
  );
  pen.outline = 0;
  pen.shape(shade(45), -0.58, 0.3, -0.5, -0.25, lean + 0.1, -0.02, 0, 0.52);
  pen.shape(shade(58), -0.5, -0.25, lean - 0.2, top, lean + 0.3, top + 0.1, 0.42, -0.2, lean + 0.1, 0.02);
  if (luck < 0.25) pen.oval('#6b964bcc', lean - 0.05, -0.28, 0.2, 0.1);
}

/** @param {Pen} pen @param {number} luck */
function tree(pen, luck) {
  const green = (/** @type {number} */ light) => `hsl(${125 + luck * 30} 42% ${light}%)`;
  pen.context.scale(0.95 + luck * 0.2, 0.9 + luck * 0.3);
  pen.line('#553a22', 0.2, 0, 0.35, 0, 0);
  for (const tier of [0, 1, 2]) {
    const half = 0.68 - tier * 0.15;
    const foot = 0.12 - tier * 0.42;
    pen.outline = 0.035;
    pen.shape(green(20 + tier * 3), -half, foot, 0, foot - 0.8, half, foot, 0, foot + 0.13);
    pen.outline = 0;
    pen.shape(green(29 + tier * 4), -half, foot, 0, foot - 0.8, 0.04, foot + 0.12);
  }
}
