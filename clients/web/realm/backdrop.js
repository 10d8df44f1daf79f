import { hash, noise } from './noise.js';
import { DECORATED, LIQUID, ROAD, ROCK, TREE, Terrain } from './terrain.js';

const WIDTH = 48;
const HEIGHT = 36;

/** A made-up meadow to stand behind the login card, before the server has sent a real one. */
export function backdrop() {
  const rows = Array.from({ length: HEIGHT }, (_, row) =>
    Array.from({ length: WIDTH }, (_, column) => tileAt(column, row)).join(''),
  );
  return { terrain: new Terrain('', 'meadow', rows), centre: { x: WIDTH / 2, z: HEIGHT / 2 } };
}

/** @param {number} column @param {number} row */
function tileAt(column, row) {
  const fromRoad = Math.abs(row - 21.5 - Math.cos((column - 33) / 5) * 1.6);
  const fromRiver = Math.abs(column - 33 - Math.sin(row / 3.5) * 1.8);
  const chance = hash(column, row, 30);
  if (fromRoad < 1) return ROAD;
  if (fromRiver < 1.7) return LIQUID;
  if (fromRoad > 2.5 && noise(column / 4, row / 4, 31) > 0.1 && chance < 0.4) return TREE;
  if (chance > 0.985) return ROCK;
  return chance > 0.85 ? DECORATED : '.';
}
