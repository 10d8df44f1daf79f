import { drawFigure } from './figures.js';

/** @import { Actor } from './actor.js' */
/** @import { Point } from './fields.js' */
/** @import { Pen } from './pen.js' */

/** @typedef {(pen: Pen, progress: number) => void} Draw */

const ARROW_MS = 240;

/** Short animations that have no effect on the game. */
export class Effects {
  /** @type {{ layer: 'ground' | 'air', startMs: number, forMs: number, draw: Draw }[]} */
  #running = [];

  /** @param {Actor} striker @param {Actor} victim @param {number} nowMs */
  strike({ x, z, stats }, victim, nowMs) {
    const shoots = (stats?.attack_range ?? 0) > 2;
    this.#burst(victim.x, victim.z - 0.7, '#ffe9a8', 0.55, nowMs + (shoots ? ARROW_MS : 0), 260);
    this.#add('air', nowMs, ARROW_MS, (pen, progress) => {
      const dx = victim.x - x;
      const dz = victim.z - z;
      if (shoots) {
        const rise = Math.sin(progress * Math.PI) * 0.6;
        const slope = Math.cos(progress * Math.PI) * 0.6 * Math.PI;
        pen.at(x + dx * progress, z + dz * progress - 0.7 - rise, () => arrow(pen), Math.atan2(dz - slope, dx));
      } else {
        pen.context.globalAlpha = 1 - progress;
        const slash = () => pen.shape('#fff', 0.5, -0.6, 0.9, -0.3, 1, 0.1, 0.65, 0.6, 0.8, 0.1, 0.75, -0.25);
        pen.at(x, z - 0.6, slash, Math.atan2(dz, dx));
      }
    });
  }

  /** @param {Actor} actor @param {number} nowMs */
  death({ x, z, stats, livery, heading, kind }, nowMs) {
    if (kind === 'Core') {
      this.#add('ground', nowMs, 60_000, (pen) => pen.oval('#1b1612b0', x, z, 1.7, 1.25));
      for (const wave of [0, 1, 2, 3])
        this.#burst(x, z - 1, wave % 2 ? '#fff' : livery.main, 6 - wave, nowMs + wave * 180, 1300);
      return;
    }
    this.#burst(x, z - 0.4, livery.main, 0.9, nowMs, 420);
    if (!stats) return;
    this.#add('ground', nowMs, 2400, (pen, progress) => {
      pen.context.globalAlpha = 0.75 * Math.min(1, 2 - 2 * progress);
      const fallen = () => drawFigure(pen, stats.class, { livery, heading, stride: 0, swing: 0 });
      pen.at(x, z, fallen, -heading * Math.min(1, progress * 9) * 1.5);
    });
  }

  /**
   * Marks an order on the field at once, before the game has answered.
   * @param {Point} point
   * @param {boolean} hostile
   * @param {number} nowMs
   */
  mark({ x, z }, hostile, nowMs) {
    this.#add('ground', nowMs, 500, (pen, progress) => {
      const radius = 1.1 - progress * 0.9;
      pen.ring(hostile ? '#ff5a4d' : '#c6ffb8', 0.12, x, z, radius, radius * 0.7);
    });
  }

  /** @param {Pen} pen @param {'ground' | 'air'} layer @param {number} nowMs */
  draw(pen, layer, nowMs) {
    this.#running = this.#running.filter(({ startMs, forMs }) => nowMs < startMs + forMs);
    for (const effect of this.#running) {
      const progress = (nowMs - effect.startMs) / effect.forMs;
      if (effect.layer === layer && progress >= 0) pen.at(0, 0, () => effect.draw(pen, progress));
    }
  }

  /**
   * @param {number} x
   * @param {number} y
   * @param {string} colour
   * @param {number} reach
   * @param {number} startMs
   * @param {number} forMs
   */
  #burst(x, y, colour, reach, startMs, forMs) {
    const turn = Math.random() * Math.PI;
    const rays = Math.round(5 + reach * 2);
    this.#add('air', startMs, forMs, (pen, progress) => {
      pen.context.globalAlpha = 1 - progress ** 2;
      const near = reach * (0.15 + progress * 0.8);
      const far = reach * (0.45 + progress * 0.55);
      for (let ray = 0; ray < rays; ray++) {
        const angle = turn + (ray / rays) * 2 * Math.PI;
        const dx = Math.cos(angle);
        const dy = Math.sin(angle);
        pen.line(colour, 0.06 + reach * 0.03, x + dx * near, y + dy * near, x + dx * far, y + dy * far);
      }
    });
  }

  /** @param {'ground' | 'air'} layer @param {number} startMs @param {number} forMs @param {Draw} draw */
  #add(layer, startMs, forMs, draw) {
    this.#running.push({ layer, startMs, forMs, draw });
  }
}

/** @param {Pen} pen */
function arrow(pen) {
  pen.line('#fff4', 0.1, -1.2, 0, -0.4, 0);
  pen.outline = 0.03;
  pen.line('#f6e3b8', 0.06, -0.45, 0, 0.3, 0);
  pen.shape('#fff', 0.25, -0.1, 0.5, 0, 0.25, 0.1);
}
