import { drawText } from './labels.js';
import { clamp } from './noise.js';
import { TURN, UNITS } from './pen.js';

/** @import { Actor } from './actor.js' */
/** @import { Pen } from './pen.js' */
/** @typedef {{ x: number, z: number }} Point */
/** @typedef {'ground' | 'air'} Layer */
/** @typedef {(pen: Pen, share: number) => void} Draw `share` runs from 0 to 1 over the effect's life. */

/** Short animations that belong to a place and to no entity. */
export class Effects {
  /** @type {(Point & { layer: Layer, startMs: number, lifeMs: number, draw: Draw })[]} */
  #live = [];

  /** @param {Point} point @param {string} colour */
  marker(point, colour) {
    this.#add('ground', point, 650, (pen, share) => {
      pen.faded(1.6 - share * 1.6, () => {
        pen.ring(0, 0, 6 + share * 14, 3.3 + share * 7.7, colour, 2.4);
        pen.oval(0, 0, 3.4, 1.9, colour);
      });
    });
  }

  /**
   * @param {Actor} target
   * @param {number} damage
   * @param {string} colour
   * @param {number} side Which way the blow went.
   */
  blow(target, damage, colour, side) {
    const middle = -target.size.height / 2;
    const turn = Math.random() * TURN;
    this.#add('air', target, 260, (pen, share) => {
      pen.glow(0, middle, 26, '#ffffff', 0.8 - share);
      for (let ray = 0; ray < 6; ray++) {
        pen.at(0, middle, turn + (ray / 6) * TURN, () => pen.sparkle(8 + share * 18, 0, 5.5 * (1 - share), '#fff3b0'));
      }
    });
    const drift = side * (22 + Math.random() * 16);
    this.#add('air', target, 950, (pen, share) => {
      const rise = 1 - (1 - share) ** 3;
      const size = 16 + Math.max(0, 1 - share * 6) * 8;
      pen.faded(3.5 - share * 3.5, () =>
        drawText(pen, String(damage), drift * rise, middle - 6 - rise * 30, size, colour),
      );
    });
  }

  /** @param {Actor} hero @param {string} text @param {number} line Keeps gains of one moment apart. */
  gain(hero, text, line = 0, colour = '#ffd94f') {
    this.#add('air', hero, 1400, (pen, share) => {
      pen.faded(3 - share * 3, () => drawText(pen, text, 0, -86 - line * 16 - Math.sqrt(share) * 24, 14, colour));
    });
  }

  /** @param {Point} point */
  puff(point) {
    this.#add('air', point, 500, (pen, share) => {
      const spread = 8 + Math.sqrt(share) * 20;
      const size = 8 * (1 - share);
      for (let cloud = 0; cloud < 8; cloud++) {
        const angle = (cloud / 8) * TURN;
        pen.oval(Math.cos(angle) * spread, Math.sin(angle) * spread * 0.6 - 12 - share * 10, size, size, '#ffffffb3');
      }
    });
  }

  /** @param {Pen} pen In art units. @param {Layer} layer @param {number} nowMs */
  draw(pen, layer, nowMs) {
    this.#expire(nowMs);
    for (const effect of this.#live) {
      const share = clamp((nowMs - effect.startMs) / effect.lifeMs, 0, 1);
      if (effect.layer === layer) pen.at(effect.x * UNITS, effect.z * UNITS, 0, () => effect.draw(pen, share));
    }
  }

  /** @param {Layer} layer @param {Point} point @param {number} lifeMs @param {Draw} draw */
  #add(layer, { x, z }, lifeMs, draw) {
    const startMs = performance.now();
    // A hidden tab is never drawn, so finished effects would pile up unless they were also removed here.
    this.#expire(startMs);
    this.#live.push({ layer, x, z, startMs, lifeMs, draw });
  }

  /** @param {number} nowMs */
  #expire(nowMs) {
    this.#live = this.#live.filter(({ startMs, lifeMs }) => nowMs < startMs + lifeMs);
  }
}
