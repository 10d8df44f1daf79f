import { element } from './dom.js';
import { contextOf } from './pen.js';

/** @import { Battle } from './battle.js' */

/** The fog's canvas is small. The browser stretches it over the field, which also blurs it for free. */
const PIXELS_PER_METRE = 4;

/** Shades what the side does not see. This hides nothing, because the game sends nothing that is in the fog. */
export class Fog {
  #canvas = element('fog', HTMLCanvasElement);
  #drawnFor = '';

  /** @param {Battle} battle */
  draw({ rows, friends }) {
    const lights = friends.map(({ x, z, sight }) => [x, z, sight].map((metres) => Math.round(metres * 8) / 8));
    const key = `${rows.length} ${lights}`;
    if (key === this.#drawnFor) return;
    this.#drawnFor = key;
    // Setting a canvas's size also clears it, and resets its context.
    Object.assign(this.#canvas, { width: rows[0].length * PIXELS_PER_METRE, height: rows.length * PIXELS_PER_METRE });
    const context = contextOf(this.#canvas);
    context.scale(PIXELS_PER_METRE, PIXELS_PER_METRE);
    context.fillStyle = '#0c162c8c';
    context.fillRect(0, 0, rows[0].length, rows.length);
    context.globalCompositeOperation = 'destination-out';
    for (const [x, z, sight] of lights) {
      const reach = sight + 0.5;
      const light = context.createRadialGradient(x, z, Math.max(0, sight - 1.5), x, z, reach);
      light.addColorStop(0, '#000');
      light.addColorStop(1, '#0000');
      context.fillStyle = light;
      context.fillRect(x - reach, z - reach, reach * 2, reach * 2);
    }
  }
}
