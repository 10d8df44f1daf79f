import { eachTile, grow } from './contour.js';
import { paintGround } from './ground.js';
import { Pen, UNITS } from './pen.js';
import { propAt } from './props.js';

/** @import { Camera } from './camera.js' */
/** @import { Area } from './contour.js' */
/** @import { Prop } from './props.js' */
/** @import { Terrain } from './terrain.js' */

const CHUNK_TILES = 6;
/** Chunks this near the screen are painted ahead, one a frame, so that walking never waits for a whole row of them. */
const AHEAD_TILES = 2;
/** How far a prop may reach below its foot, in art units. */
const PROP_DEPTH = 14;

/** A zone's terrain, painted at one scale and then only copied, on whole device pixels. */
export class Scenery {
  /** @type {Map<string, { column: number, row: number, image: HTMLCanvasElement }>} */
  #chunks = new Map();
  /** @type {Map<string, HTMLCanvasElement>} */
  #sprites = new Map();

  /** @param {Terrain} terrain @param {number} scale Device pixels in a metre. */
  constructor(terrain, scale) {
    this.terrain = terrain;
    this.scale = scale;
  }

  /** @param {Pen} pen In device pixels. @param {Camera} camera */
  drawGround(pen, camera) {
    const size = CHUNK_TILES * this.scale;
    eachTile(chunksOver(camera.area), (column, row) => {
      pen.ctx.drawImage(this.#chunk(column, row), column * size - camera.left, row * size - camera.top);
    });
    let painted = false;
    eachTile(chunksOver(grow(camera.area, AHEAD_TILES)), (column, row) => {
      if (painted || this.#chunks.has(`${column} ${row}`)) return;
      this.#chunk(column, row);
      painted = true;
    });
    // A whole zone at a large screen's scale would hold hundreds of megabytes.
    const kept = chunksOver(grow(camera.area, AHEAD_TILES * 3));
    for (const [key, { column, row }] of this.#chunks) {
      if (column < kept.left || column >= kept.right || row < kept.top || row >= kept.bottom) this.#chunks.delete(key);
    }
  }

  /** @param {Area} area The props that may show in it. */
  props({ left, top, right, bottom }) {
    /** @type {Prop[]} */
    const props = [];
    eachTile({ left: left - 1, top: top - 1, right: right + 1, bottom: bottom + 3 }, (column, row) => {
      const prop = propAt(this.terrain, column, row);
      if (prop) props.push(prop);
    });
    return props;
  }

  /** @param {Pen} pen In device pixels. @param {Camera} camera @param {Prop} prop */
  drawProp(pen, camera, prop) {
    const zoom = this.scale / UNITS;
    const footX = Math.ceil(prop.reach * zoom);
    const footY = Math.ceil(prop.height * zoom);
    let sprite = this.#sprites.get(prop.look);
    if (!sprite) {
      const painter = Pen.offscreen(footX * 2, footY + Math.ceil(PROP_DEPTH * zoom));
      painter.ctx.setTransform(zoom, 0, 0, zoom, footX, footY);
      prop.paint(painter);
      sprite = painter.canvas;
      this.#sprites.set(prop.look, sprite);
    }
    const x = Math.round(prop.x * this.scale);
    const y = Math.round(prop.z * this.scale);
    pen.ctx.drawImage(sprite, x - footX - camera.left, y - footY - camera.top);
  }

  /** @param {number} column @param {number} row */
  #chunk(column, row) {
    const key = `${column} ${row}`;
    const known = this.#chunks.get(key);
    if (known) return known.image;
    const size = CHUNK_TILES * this.scale;
    const zoom = this.scale / UNITS;
    const pen = Pen.offscreen(size, size, { alpha: false });
    pen.ctx.setTransform(zoom, 0, 0, zoom, -column * size, -row * size);
    const left = column * CHUNK_TILES;
    const top = row * CHUNK_TILES;
    paintGround(pen, this.terrain, { left, top, right: left + CHUNK_TILES, bottom: top + CHUNK_TILES });
    this.#chunks.set(key, { column, row, image: pen.canvas });
    return pen.canvas;
  }
}

/** @param {Area} tiles @returns {Area} In chunks. */
function chunksOver({ left, top, right, bottom }) {
  return {
    left: Math.floor(left / CHUNK_TILES),
    top: Math.floor(top / CHUNK_TILES),
    right: Math.ceil(right / CHUNK_TILES),
    bottom: Math.ceil(bottom / CHUNK_TILES),
  };
}
