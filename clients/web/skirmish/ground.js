import { make } from './dom.js';
import { blend, mix, noise } from './noise.js';
import { contextOf } from './pen.js';

const PIXELS_PER_METRE = 14;
const GRASS = [74, 128, 62];
const MEADOW = [122, 166, 76];
const DIRT = [176, 150, 102];
const SAND = [214, 196, 142];
const FOAM = [196, 232, 226];
const SHALLOW = [84, 176, 196];
const DEEP = [44, 116, 170];

/**
 * Metres to the nearest road: one through the middle, and one around. They are only paint.
 * @param {string[]} rows @param {number} x @param {number} z
 */
export function roadDistance(rows, x, z) {
  const east = x - rows[0].length / 2;
  const south = z - rows.length / 2;
  // From the middle to a core, and to the road around.
  const length = rows[0].length * 0.395;
  const breadth = rows.length * 0.365;
  const outward = Math.sqrt(Math.sqrt((east / length) ** 4 + (south / breadth) ** 4));
  const around = Math.abs(outward - 1) * mix(breadth, length, Math.abs(east) / length) + 0.25;
  const through = Math.abs(east) < length ? Math.abs(south + Math.sin((east / length) * Math.PI)) : Infinity;
  const camp = Math.sqrt((Math.abs(east) - length) ** 2 + south ** 2) - 2.2;
  const square = Math.sqrt(east ** 2 + south ** 2) - 1.7;
  return Math.min(around, through, camp, square);
}

/**
 * Grass, roads and water. They have no sharp edges, so one small picture serves any window.
 * @param {string[]} rows
 */
export function groundOf(rows) {
  const width = rows[0].length * PIXELS_PER_METRE;
  const height = rows.length * PIXELS_PER_METRE;
  const canvas = make('canvas', { width, height });
  const image = new ImageData(width, height);
  const isWater = (/** @type {number} */ x, /** @type {number} */ z) => Number(rows[z]?.[x] === '~');
  let offset = 0;
  const coat = (/** @type {number[]} */ colour, /** @type {number} */ share) => {
    if (share <= 0) return;
    for (let part = 0; part < 3; part++)
      image.data[offset + part] = mix(image.data[offset + part], colour[part], share);
  };
  for (; offset < image.data.length; offset += 4) {
    const x = ((offset / 4) % width) / PIXELS_PER_METRE;
    const z = Math.floor(offset / 4 / width) / PIXELS_PER_METRE;
    const grain = noise(x * 2.3, z * 2.3) - 0.5;
    image.data[offset + 3] = 255;
    coat(GRASS, 1);
    coat(MEADOW, noise(x / 4, z / 4) * 0.85 + grain * 0.22);
    coat(DIRT, Math.min(0.85 + grain * 0.2, (1 - roadDistance(rows, x, z) + grain * 0.5) * 3));
    const wet = blend(isWater, x - 0.5, z - 0.5);
    if (wet === 0) continue;
    const depth = wet + grain * 0.14;
    coat(SAND, (depth - 0.1) * 9);
    coat(FOAM, (depth - 0.38) * 14);
    coat(SHALLOW, (depth - 0.47) * 10);
    coat(DEEP, (depth - 0.66) * 2.4);
  }
  contextOf(canvas).putImageData(image, 0, 0);
  return canvas;
}
