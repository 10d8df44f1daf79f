/** Art is drawn in units of 1/40 m, with its foot at the origin and y pointing down. */
export const UNITS = 40;
export const TURN = Math.PI * 2;
export const INK = '#241a2e';

/** @typedef {string | CanvasGradient} Paint */

/** @type {Map<string, Path2D>} */
const paths = new Map();
/** @type {Map<string, HTMLCanvasElement>} */
const glows = new Map();

/** Wraps a canvas's context, so that one call draws one shape. */
export class Pen {
  /** @param {HTMLCanvasElement} canvas @param {CanvasRenderingContext2DSettings} [settings] */
  constructor(canvas, settings) {
    const ctx = canvas.getContext('2d', settings);
    if (!ctx) throw new Error('this browser has no 2D canvas');
    this.canvas = canvas;
    this.ctx = ctx;
  }

  /** @param {number} width @param {number} height @param {CanvasRenderingContext2DSettings} [settings] */
  static offscreen(width, height, settings) {
    return new Pen(Object.assign(document.createElement('canvas'), { width, height }), settings);
  }

  /**
   * @param {string | Path2D} outline SVG path data. It is cached for good, so it must be a constant.
   * @param {Paint} fill
   * @param {Paint} [edge]
   */
  shape(outline, fill, edge) {
    const path = toPath(outline);
    if (edge) this.line(path, edge, 2.4);
    this.ctx.fillStyle = fill;
    this.ctx.fill(path);
  }

  /** @param {string | Path2D} outline As for `shape`. @param {Paint} paint @param {number} width */
  line(outline, paint, width) {
    this.#stroke(paint, width);
    this.ctx.stroke(toPath(outline));
  }

  /** @param {number[]} points x and y in turn. @param {Paint} paint @param {number} width @param {Paint} [edge] */
  limb(points, paint, width, edge) {
    if (edge) this.limb(points, edge, width + 2.4);
    this.#trace(points);
    this.#stroke(paint, width);
    this.ctx.stroke();
  }

  /** @param {number[]} points x and y in turn. @param {Paint} fill @param {Paint} [edge] */
  polygon(points, fill, edge) {
    this.#trace(points);
    this.ctx.closePath();
    this.#fill(fill, edge);
  }

  /**
   * @param {number} x
   * @param {number} y
   * @param {number} rx
   * @param {number} ry
   * @param {Paint} fill
   * @param {Paint} [edge]
   */
  oval(x, y, rx, ry, fill, edge) {
    this.ctx.beginPath();
    this.ctx.ellipse(x, y, rx, ry, 0, 0, TURN);
    this.#fill(fill, edge);
  }

  /**
   * @param {number} x
   * @param {number} y
   * @param {number} rx
   * @param {number} ry
   * @param {Paint} paint
   * @param {number} width
   */
  ring(x, y, rx, ry, paint, width, from = 0, to = TURN) {
    this.ctx.beginPath();
    this.ctx.ellipse(x, y, rx, ry, 0, from, to);
    this.#stroke(paint, width);
    this.ctx.stroke();
  }

  /** @param {number} x @param {number} y @param {number} width @param {number} height @param {Paint} fill */
  box(x, y, width, height, fill, radius = 0) {
    this.ctx.beginPath();
    this.ctx.roundRect(x, y, width, height, radius);
    this.#fill(fill);
  }

  /** @param {number} x @param {number} y @param {number} size @param {Paint} fill */
  sparkle(x, y, size, fill) {
    this.at(x, y, 0, () => {
      this.ctx.scale(size, size);
      this.shape('M0-1Q.15-.15 1 0Q.15.15 0 1Q-.15.15-1 0Q-.15-.15 0-1', fill);
    });
  }

  /** @param {number} x @param {number} y @param {number} radius @param {string} colour As #rrggbb. */
  glow(x, y, radius, colour, strength = 1) {
    this.faded(strength, () => this.ctx.drawImage(glowOf(colour), x - radius, y - radius, radius * 2, radius * 2));
  }

  /** @param {number} top @param {number} bottom @param {string[]} colours */
  fade(top, bottom, ...colours) {
    const gradient = this.ctx.createLinearGradient(0, top, 0, bottom);
    for (const [index, colour] of colours.entries()) gradient.addColorStop(index / (colours.length - 1), colour);
    return gradient;
  }

  /** @param {number} x @param {number} y @param {number} angle @param {() => void} draw */
  at(x, y, angle, draw) {
    this.ctx.save();
    this.ctx.translate(x, y);
    if (angle) this.ctx.rotate(angle);
    draw();
    this.ctx.restore();
  }

  /** @param {string | Path2D} outline As for `shape`. @param {() => void} draw */
  inside(outline, draw) {
    this.ctx.save();
    this.ctx.clip(toPath(outline));
    draw();
    this.ctx.restore();
  }

  /** @param {number} opacity @param {() => void} draw */
  faded(opacity, draw) {
    const before = this.ctx.globalAlpha;
    this.ctx.globalAlpha = before * Math.min(1, Math.max(0, opacity));
    draw();
    this.ctx.globalAlpha = before;
  }

  /** @param {number[]} points */
  #trace(points) {
    this.ctx.beginPath();
    for (let index = 0; index < points.length; index += 2) this.ctx.lineTo(points[index], points[index + 1]);
  }

  /** @param {Paint} fill @param {Paint} [edge] */
  #fill(fill, edge) {
    if (edge) {
      this.#stroke(edge, 2.4);
      this.ctx.stroke();
    }
    this.ctx.fillStyle = fill;
    this.ctx.fill();
  }

  /** @param {Paint} paint @param {number} width */
  #stroke(paint, width) {
    this.ctx.strokeStyle = paint;
    this.ctx.lineWidth = width;
    this.ctx.lineCap = 'round';
    this.ctx.lineJoin = 'round';
  }
}

/** @param {string | Path2D} outline */
function toPath(outline) {
  if (typeof outline !== 'string') return outline;
  const path = paths.get(outline) ?? new Path2D(outline);
  paths.set(outline, path);
  return path;
}

/** @param {string} colour */
function glowOf(colour) {
  const known = glows.get(colour);
  if (known) return known;
  const pen = Pen.offscreen(128, 128);
  const gradient = pen.ctx.createRadialGradient(64, 64, 0, 64, 64, 64);
  const alphas = ['ff', '99', '44', '14', '00'];
  for (const [index, alpha] of alphas.entries()) gradient.addColorStop(index / 4, colour + alpha);
  pen.box(0, 0, 128, 128, gradient);
  glows.set(colour, pen.canvas);
  return pen.canvas;
}
