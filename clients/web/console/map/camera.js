const MARGIN = 0.05;
const METRES_MIN = 16;
const ZOOM_MAX = 64;
const FRAME_STEP_METRES = 8;

/** Converts metres to pixels. The API gives no size for a space, so the camera frames all that has been seen in it. */
export class Camera {
  width = 1;
  height = 1;
  zoom = 1;
  #seen = [Infinity, Infinity, -Infinity, -Infinity];
  #pan = { x: 0, z: 0 };

  /** @param {number} x @param {number} z */
  include(x, z) {
    const [left, top, right, bottom] = this.#seen;
    // The frame grows in steps, so that it does not creep outwards with every entity that walks at its edge.
    const down = (/** @type {number} */ metres) => Math.floor(metres / FRAME_STEP_METRES) * FRAME_STEP_METRES;
    const up = (/** @type {number} */ metres) => Math.ceil(metres / FRAME_STEP_METRES) * FRAME_STEP_METRES;
    this.#seen = [Math.min(left, down(x)), Math.min(top, down(z)), Math.max(right, up(x)), Math.max(bottom, up(z))];
  }

  get #box() {
    return this.#seen.every(Number.isFinite) ? this.#seen : [0, 0, 0, 0];
  }

  get pixelsPerMetre() {
    const [left, top, right, bottom] = this.#box;
    const across = Math.max(right - left, METRES_MIN);
    const down = Math.max(bottom - top, METRES_MIN);
    return Math.min(this.width / across, this.height / down) * (1 - 2 * MARGIN) * this.zoom;
  }

  /** @returns {(x: number, z: number) => [number, number]} */
  projection() {
    const [left, top, right, bottom] = this.#box;
    const scale = this.pixelsPerMetre;
    const midX = (left + right) / 2 + this.#pan.x;
    const midZ = (top + bottom) / 2 + this.#pan.z;
    return (x, z) => [(x - midX) * scale + this.width / 2, (z - midZ) * scale + this.height / 2];
  }

  /** Moves the picture by pixels. @param {number} right @param {number} down */
  drag(right, down) {
    this.#pan = { x: this.#pan.x - right / this.pixelsPerMetre, z: this.#pan.z - down / this.pixelsPerMetre };
  }

  /** Zooms about the given pixel. @param {number} factor */
  magnify(factor, x = this.width / 2, y = this.height / 2) {
    this.drag(this.width / 2 - x, this.height / 2 - y);
    this.zoom = Math.min(Math.max(this.zoom * factor, 1), ZOOM_MAX);
    this.drag(x - this.width / 2, y - this.height / 2);
    if (this.zoom === 1) this.#pan = { x: 0, z: 0 };
  }
}
