// The isometric view. It looks from above, from large x and z, so of a box it sees the top, the +x and the +z face.

/** @import { Box } from './boxes.js' */
/** @import { Point } from './fields.js' */

/** @typedef {{ x: number, y: number }} Pixel */

/** How far up the picture a metre of height goes. A metre along x or z goes 1 sideways and 0.5 down. */
export const RISE = 1.15;
/** A step in this direction, towards the viewer, leaves a point where it is in the picture. */
export const TOWARDS_VIEWER = { x: 1, y: 1 / RISE, z: 1 };
const ZOOM_MAX = 4;

/** @param {Point} point @returns {Pixel} In the picture's own units, which `Camera.apply` makes a context use. */
export const project = ({ x, y, z }) => ({ x: x - z, y: (x + z) / 2 - y * RISE });

/** Shows the whole yard, or when zoomed in the part round the player. */
export class Camera {
  /** CSS pixels to a unit of the picture. */
  scale = 1;
  /** Where the world's origin is, in CSS pixels. */
  #origin = { x: 0, y: 0 };
  #zoom = 1;

  /** @param {number} factor */
  zoomBy(factor) {
    this.#zoom = Math.min(Math.max(this.#zoom * factor, 1), ZOOM_MAX);
  }

  /** @param {{ width: number, height: number }} view In CSS pixels. @param {Box} ground @param {Point} [player] */
  aim(view, { min, max }, player) {
    const span = max.x - min.x + max.z - min.z;
    this.scale = this.#zoom * Math.min(view.width / (span + 2), view.height / (span / 2 + 5));

    const middle = project({ x: (min.x + max.x) / 2, y: max.y, z: (min.z + max.z) / 2 });
    const focus = player ? project(player) : middle;
    const pull = Math.min(this.#zoom - 1, 1);
    this.#origin = {
      x: view.width / 2 - (middle.x + (focus.x - middle.x) * pull) * this.scale,
      y: view.height / 2 - (middle.y + (focus.y - middle.y) * pull) * this.scale,
    };
  }

  /** @param {Point} point @returns {Pixel} */
  toPixel(point) {
    const { x, y } = project(point);
    return { x: this.#origin.x + x * this.scale, y: this.#origin.y + y * this.scale };
  }

  /** @param {Pixel} pixel @returns {Point} The point at height 0 that is drawn there. */
  toGround(pixel) {
    const x = (pixel.x - this.#origin.x) / this.scale;
    const y = (pixel.y - this.#origin.y) / this.scale;
    return { x: y + x / 2, y: 0, z: y - x / 2 };
  }

  /** @param {CanvasRenderingContext2D} pen @param {number} pixelRatio */
  apply(pen, pixelRatio) {
    const scale = this.scale * pixelRatio;
    pen.setTransform(scale, 0, 0, scale, this.#origin.x * pixelRatio, this.#origin.y * pixelRatio);
  }
}
