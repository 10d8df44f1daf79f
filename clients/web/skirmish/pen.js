/** @typedef {CanvasRenderingContext2D} Context */

export const INK = '#161a22';

/** @param {HTMLCanvasElement} canvas */
export function contextOf(canvas) {
  const context = canvas.getContext('2d');
  if (!context) throw new Error('this browser has no 2D canvas');
  return context;
}

/** Shapes in metres, each filled and then outlined if `outline` has a width. */
export class Pen {
  outline = 0;

  /** @param {Context} context */
  constructor(context) {
    this.context = context;
  }

  /** @param {string} colour @param {number} x @param {number} y @param {number} rx @param {number} [ry] */
  oval(colour, x, y, rx, ry = rx) {
    this.context.beginPath();
    this.context.ellipse(x, y, rx, ry, 0, 0, 2 * Math.PI);
    this.#fill(colour);
  }

  /** @param {string} colour @param {number[]} points x and y by turns. */
  shape(colour, ...points) {
    this.#trace(points);
    this.context.closePath();
    this.#fill(colour);
  }

  /** @param {string} colour @param {number} width @param {number[]} points */
  line(colour, width, ...points) {
    this.#trace(points);
    if (this.outline > 0) this.#stroke(INK, width + this.outline * 1.5);
    this.#stroke(colour, width);
  }

  /**
   * @param {string} colour
   * @param {number} width
   * @param {number} x
   * @param {number} y
   * @param {number} rx
   * @param {number} [ry]
   */
  ring(colour, width, x, y, rx, ry = rx) {
    this.context.beginPath();
    this.context.ellipse(x, y, rx, ry, 0, 0, 2 * Math.PI);
    this.#stroke(colour, width);
  }

  /**
   * Draws about another origin, and then undoes any change to the pen and its context.
   * @param {number} x @param {number} y @param {() => void} draw @param {number} [turn]
   */
  at(x, y, draw, turn = 0) {
    const { context, outline } = this;
    context.save();
    context.translate(x, y);
    context.rotate(turn);
    draw();
    context.restore();
    this.outline = outline;
  }

  /** @param {number[]} points */
  #trace(points) {
    this.context.beginPath();
    for (let index = 0; index < points.length; index += 2) this.context.lineTo(points[index], points[index + 1]);
  }

  /** @param {string} colour */
  #fill(colour) {
    if (this.outline > 0) this.#stroke(INK, this.outline * 1.5);
    this.context.fillStyle = colour;
    this.context.fill();
  }

  /** @param {string} colour @param {number} width */
  #stroke(colour, width) {
    const { context } = this;
    context.strokeStyle = colour;
    context.lineWidth = width;
    context.lineCap = 'round';
    context.lineJoin = 'round';
    context.stroke();
  }
}
