// A spatial grid that finds the pairs of points which may be near each other.
import { UNITS_MAX } from './protocol.js';

/** @import { Point } from './protocol.js' */

/** @template {Point} T */
export class Grid {
  #cellSide;
  #columns;
  /** @type {T[][]} */
  #cells;

  /** @param {number} cellSide */
  constructor(cellSide) {
    this.#cellSide = cellSide;
    // The last column stays empty, so that no row's end touches the next row's start.
    this.#columns = Math.floor(UNITS_MAX / cellSide) + 2;
    this.#cells = Array.from({ length: this.#columns ** 2 + 1 }, () => []);
  }

  /**
   * Visits, once each, the pairs that are at most a cell's side apart.
   * @param {Iterable<T>} points @param {(a: T, b: T, distanceSquared: number) => void} visit
   */
  forEachPair(points, visit) {
    const cells = this.#cells;
    const columns = this.#columns;
    const side = this.#cellSide;
    for (const point of points) cells[Math.floor(point.z / side) * columns + Math.floor(point.x / side)].push(point);
    // Half of a cell's neighbours: the other half have it as theirs.
    const offsets = [0, 1, columns - 1, columns, columns + 1];
    for (let index = 0; index < cells.length; index++) {
      for (let a = cells[index].pop(); a; a = cells[index].pop()) {
        for (const offset of offsets) {
          for (const b of cells[index + offset]) {
            const dx = a.x - b.x;
            const dz = a.z - b.z;
            const distanceSquared = dx * dx + dz * dz;
            if (distanceSquared <= side * side) visit(a, b, distanceSquared);
          }
        }
      }
    }
  }
}
