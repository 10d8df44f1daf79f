/** @import { Point } from './fields.js' */

/** Fits the whole arena into the canvas. */
export class Camera {
  /** CSS pixels to a metre. */
  scale = 1;
  /** Where the arena's north-west corner is, in CSS pixels. */
  left = 0;
  top = 0;

  /** @param {{ width: number, height: number }} view In CSS pixels. @param {{ width: number, depth: number }} size */
  fit(view, size) {
    this.scale = Math.min(view.width / size.width, view.height / size.depth);
    this.left = (view.width - size.width * this.scale) / 2;
    this.top = (view.height - size.depth * this.scale) / 2;
  }

  /** @param {{ x: number, y: number }} pixel @returns {Point} */
  toArena({ x, y }) {
    return { x: (x - this.left) / this.scale, z: (y - this.top) / this.scale };
  }

  /** Makes a context draw in metres. @param {CanvasRenderingContext2D} pen @param {number} pixelRatio */
  apply(pen, pixelRatio) {
    const scale = this.scale * pixelRatio;
    pen.setTransform(scale, 0, 0, scale, this.left * pixelRatio, this.top * pixelRatio);
  }
}
