import { element } from './dom.js';
import { contextOf } from './pen.js';

/** @import { Battle } from './battle.js' */

/** The browser stretches it over the field, which also blurs it for free. */
const PIXELS_A_METRE = 4;

/** Shades what the side does not see. It hides nothing, for the game does not send what is in there. */
export class Fog {
  #canvas = element('fog', HTMLCanvasElement);
  #drawnFor = '';

  /** @param {Battle} battle */
  draw({ rows, friends }) {
    const lights = friends.map(({ x, z, sight }) => [x, z, sight].map((metres) => Math.round(metres * 8) / 8));
    const key = `${rows.length} ${lights}`;
    if (key === this.#drawnFor) return;
    this.#drawnFor = key;
    // This also clears it, and resets its context.
    Object.assign(this.#canvas, { width: rows[0].length * PIXELS_A_METRE, height: rows.length * PIXELS_A_METRE });
    const context = contextOf(this.#canvas);
    context.scale(PIXELS_A_METRE, PIXELS_A_METRE);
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
