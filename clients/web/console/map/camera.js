const MARGIN = 0.05;
const METRES_MIN = 16;
const ZOOM_MAX = 64;

/** Between metres and the stage's pixels. The API gives no size for a space, so it frames all that has been seen. */
export class Camera {
  width = 1;
  height = 1;
  zoom = 1;
  #seen = [Infinity, Infinity, -Infinity, -Infinity];
  #pan = { x: 0, z: 0 };

  /** @param {number} x @param {number} z */
  include(x, z) {
    const [left, top, right, bottom] = this.#seen;
    // In steps, so that the frame does not creep after each wanderer.
    const [down, up] = [Math.floor, Math.ceil].map((round) => (/** @type {number} */ it) => round(it / 8) * 8);
    this.#seen = [Math.min(left, down(x)), Math.min(top, down(z)), Math.max(right, up(x)), Math.max(bottom, up(z))];
  }

  get #box() {
    return this.#seen.every(Number.isFinite) ? this.#seen : [0, 0, 0, 0];
  }

  get pixelsPerMetre() {
    const [left, top, right, bottom] = this.#box;
    const [across, down] = [Math.max(right - left, METRES_MIN), Math.max(bottom - top, METRES_MIN)];
    return Math.min(this.width / across, this.height / down) * (1 - 2 * MARGIN) * this.zoom;
  }

  /** @returns {(x: number, z: number) => [number, number]} */
  projection() {
    const [[left, top, right, bottom], scale] = [this.#box, this.pixelsPerMetre];
    const [midX, midZ] = [(left + right) / 2 + this.#pan.x, (top + bottom) / 2 + this.#pan.z];
    return (x, z) => [(x - midX) * scale + this.width / 2, (z - midZ) * scale + this.height / 2];
  }

  /** Moves the picture by pixels. @param {number} right @param {number} down */
  drag(right, down) {
    this.#pan = { x: this.#pan.x - right / this.pixelsPerMetre, z: this.#pan.z - down / this.pixelsPerMetre };
  }

  /** What is at the given pixel stays there. @param {number} factor */
  magnify(factor, x = this.width / 2, y = this.height / 2) {
    this.drag(this.width / 2 - x, this.height / 2 - y);
    this.zoom = Math.min(Math.max(this.zoom * factor, 1), ZOOM_MAX);
    this.drag(x - this.width / 2, y - this.height / 2);
    if (this.zoom === 1) this.#pan = { x: 0, z: 0 };
  }
}
