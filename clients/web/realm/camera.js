import { clamp } from './noise.js';

/** @import { Area } from './contour.js' */
/** @import { Terrain } from './terrain.js' */

/** The screen's diagonal. Half of it is well inside the view radius, so entities enter the view off screen. */
const DIAGONAL_METRES = 33;
const CSS_PIXELS_PER_METRE_MIN = 34;
/** How much of the world beyond the zone's edge may show. */
const MARGIN_METRES = 4;
/** A higher pixel ratio looks no sharper, and costs much more to draw. */
const PIXEL_RATIO_MAX = 2;

/** The part of the zone that is on the canvas. All of its measures are in device pixels. */
export class Camera {
  width = 1;
  height = 1;
  left = 0;
  top = 0;
  /** Device pixels in a metre: even, so that tile edges and centres fall on whole pixels. */
  scale = 2;
  ratio = 1;

  /** @param {number} cssWidth @param {number} cssHeight @param {number} pixelRatio */
  resize(cssWidth, cssHeight, pixelRatio) {
    this.ratio = Math.min(pixelRatio, PIXEL_RATIO_MAX);
    this.width = Math.max(1, Math.round(cssWidth * this.ratio));
    this.height = Math.max(1, Math.round(cssHeight * this.ratio));
    const cssScale = Math.max(CSS_PIXELS_PER_METRE_MIN, Math.hypot(cssWidth, cssHeight) / DIAGONAL_METRES);
    this.scale = Math.ceil((cssScale * this.ratio) / 2) * 2;
  }

  /** @param {number} x @param {number} z @param {Terrain} terrain */
  centreOn(x, z, terrain) {
    /** @type {(centre: number, screen: number, zone: number) => number} */
    const start = (centre, screen, zone) => {
      const half = Math.min(screen / this.scale / 2 - MARGIN_METRES, zone / 2);
      return Math.round(clamp(centre, half, zone - half) * this.scale - screen / 2);
    };
    this.left = start(x, this.width, terrain.width);
    this.top = start(z - 0.5, this.height, terrain.height);
  }

  /** @returns {Area} */
  get area() {
    return {
      left: Math.floor(this.left / this.scale),
      top: Math.floor(this.top / this.scale),
      right: Math.ceil((this.left + this.width) / this.scale),
      bottom: Math.ceil((this.top + this.height) / this.scale),
    };
  }

  /** @param {number} x @param {number} z @returns {{ x: number, y: number }} In CSS pixels. */
  toScreen(x, z) {
    return { x: (x * this.scale - this.left) / this.ratio, y: (z * this.scale - this.top) / this.ratio };
  }

  /** @param {number} x @param {number} y In CSS pixels. */
  toWorld(x, y) {
    return { x: (x * this.ratio + this.left) / this.scale, z: (y * this.ratio + this.top) / this.scale };
  }
}
