import { clamp } from './noise.js';
import { themeOf } from './themes.js';

export const ROAD = ',';
export const DECORATED = '"';
export const WALL = '#';
export const TREE = 'T';
export const ROCK = 'o';
export const LIQUID = '~';

/** The tiles of one zone, continued past its edges so that the camera never shows a void. */
export class Terrain {
  /** @param {string} title @param {string} theme @param {string[]} rows */
  constructor(title, theme, rows) {
    this.title = title;
    this.theme = themeOf(theme);
    this.rows = rows;
    this.width = rows[0]?.length ?? 0;
    this.height = rows.length;
  }

  /** @param {number} x @param {number} z */
  contains(x, z) {
    return x >= 0 && z >= 0 && x < this.width && z < this.height;
  }

  /** @param {number} column @param {number} row */
  tile(column, row) {
    const nearest = this.rows[clamp(row, 0, this.height - 1)]?.[clamp(column, 0, this.width - 1)];
    return this.contains(column, row) || nearest === LIQUID ? nearest : this.theme.beyond;
  }

  /** @param {number} x @param {number} z */
  isOpen(x, z) {
    return ![WALL, TREE, ROCK, LIQUID].includes(this.tile(Math.floor(x), Math.floor(z)));
  }

  /**
   * Which way a road tile crosses liquid, if it does.
   * @param {number} column
   * @param {number} row
   * @returns {'east' | 'south' | undefined}
   */
  bridge(column, row) {
    if (this.tile(column, row) !== ROAD) return undefined;
    const endsWet = (/** @type {number} */ dx, /** @type {number} */ dz) =>
      [1, 2, 3].map((step) => this.tile(column + dx * step, row + dz * step)).find((tile) => tile !== ROAD) === LIQUID;
    if (endsWet(0, -1) && endsWet(0, 1)) return 'east';
    return endsWet(-1, 0) && endsWet(1, 0) ? 'south' : undefined;
  }
}
