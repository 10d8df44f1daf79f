import { fillBox, noise, shade } from './pen.js';

/** @import { Box } from './boxes.js' */
/** @import { Block } from './level.js' */
/** @import { Pen } from './pen.js' */

const PIXELS_PER_METRE = 24;
const EARTH = { hue: 28, saturation: 32, lightness: 38 };
const GRASS = { hue: 96, saturation: 33, lightness: 45 };
const FLOWERS = ['#f7e27a', '#f4f0e6', '#ee8fa8', '#b9a2f0'];
/** How far along x a shadow falls for each metre of height. */
const SHADOW_SLANT = 0.35;

/** The lawn, with the level's shadows on it. It is painted once, as seen from above. */
export class Ground {
  #texture = document.createElement('canvas');

  /** @param {Block[]} blocks */
  constructor(blocks) {
    const ground = blocks.find(({ role }) => role === 'ground');
    if (!ground) throw new Error('the level has no object named Ground');
    this.box = ground.box;

    const { min, max } = this.box;
    this.#texture.width = (max.x - min.x) * PIXELS_PER_METRE;
    this.#texture.height = (max.z - min.z) * PIXELS_PER_METRE;
    const pen = /** @type {Pen} */ (this.#texture.getContext('2d'));
    pen.scale(PIXELS_PER_METRE, PIXELS_PER_METRE);
    pen.translate(-min.x, -min.z);
    paintGrass(pen, this.box);
    paintShadows(pen, blocks.filter((block) => block !== ground));
  }

  /** @param {Pen} pen */
  draw(pen) {
    const { min, max } = this.box;
    fillBox(pen, { min: { ...min, y: min.y - 0.7 }, max }, EARTH);

    pen.save();
    pen.transform(1, 0.5, -1, 0.5, 0, 0);
    pen.drawImage(this.#texture, min.x, min.z, max.x - min.x, max.z - min.z);
    pen.restore();
  }
}

/** Each tile has its own green, which shows builders the grid. @param {Pen} pen @param {Box} box */
function paintGrass(pen, { min, max }) {
  for (let x = min.x; x < max.x; x++) {
    for (let z = min.z; z < max.z; z++) {
      const meadow = Math.sin(x / 5 + Math.sin(z / 4)) * Math.cos(z / 6);
      pen.fillStyle = shade(GRASS, 0.96 + 0.05 * meadow + 0.04 * noise(x, z) + 0.025 * ((x + z) & 1));
      pen.fillRect(x, z, 1, 1);

      const hasFlower = noise(z, x) < 0.14 * meadow;
      pen.fillStyle = hasFlower ? FLOWERS[(x + z) & 3] : shade(GRASS, 0.86);
      pen.fillRect(x + 0.8 * noise(x + 1, z), z + 0.8 * noise(x, z + 2), 0.17, 0.17);
    }
  }
}

/** @param {Pen} pen @param {Block[]} blocks */
function paintShadows(pen, blocks) {
  // One path, so that shadows are no darker where they overlap.
  pen.beginPath();
  for (const { box } of blocks) {
    const { min, max } = box;
    const left = min.x + min.y * SHADOW_SLANT;
    pen.rect(left, min.z, max.x + max.y * SHADOW_SLANT - left, max.z - min.z);
  }
  pen.fillStyle = '#0c203050';
  pen.fill();
}
