import { FIRE } from './colours.js';
import { ahead } from './geometry.js';
import { TAU, circle, disc, glow, line } from './pen.js';

/** @import { Point } from './fields.js' */
/** @import { Pen } from './pen.js' */

/**
 * @typedef {object} Effect
 * @property {string} name
 * @property {number} bornAtMs
 * @property {number} lifeMs
 * @property {(pen: Pen, age: number) => void} draw `age` goes from 0 to 1, while the effect fades.
 */

/** A hidden tab draws no frames, but still hears of every shot. */
const EFFECTS_MAX = 200;

/** Fast at first, and slow at the end. @param {number} age */
const easeOut = (age) => 1 - (1 - age) ** 3;

/** Short animations that change nothing in the game. All but the hit marker stay where they began. */
export class Effects {
  /** @type {Effect[]} */
  playing = [];

  /** @param {Pen} pen @param {number} nowMs */
  draw(pen, nowMs) {
    this.playing = this.playing.filter(({ bornAtMs, lifeMs }) => nowMs < bornAtMs + lifeMs);
    for (const { bornAtMs, lifeMs, draw } of this.playing) {
      const age = Math.max(nowMs - bornAtMs, 0) / lifeMs;
      pen.globalAlpha = 1 - age * age;
      draw(pen, age);
    }
    pen.globalAlpha = 1;
  }

  /** @param {Point} from @param {Point} to @param {string} colour */
  tracer(from, { x, z }, colour) {
    this.#add('tracer', 220, (pen, age) => {
      const tail = { x: from.x + (x - from.x) * age * age, z: from.z + (z - from.z) * age * age };
      line(pen, tail, { x, z }, 0.22 * (1 - age), `${colour}70`);
      line(pen, tail, { x, z }, 0.06 * (1 - age), '#fff');
    });
  }

  /** @param {Point} place @param {number} radius @param {string} colour */
  flash({ x, z }, radius, colour) {
    this.#add('flash', 110, (pen, age) => {
      glow(pen, { x, z }, radius, colour);
      disc(pen, { x, z }, 0.2 * radius * (1 - age), '#fff');
    });
  }

  /** @param {Point} place @param {number} count @param {number} reach @param {string} colour */
  sparks({ x, z }, count, reach, colour) {
    const sparks = Array.from({ length: count }, () => ({
      angle: Math.random() * TAU,
      distance: reach * (0.4 + 0.6 * Math.random()),
    }));
    this.#add('sparks', 200 + 150 * reach, (pen, age) => {
      for (const { angle, distance } of sparks) {
        const head = ahead({ x, z }, angle, distance * easeOut(age));
        line(pen, ahead(head, angle, -0.25 * (1 - age)), head, 0.06, colour);
      }
    });
  }

  /** @param {Point} place @param {number} firstRadius @param {number} lastRadius @param {string} colour */
  ring({ x, z }, firstRadius, lastRadius, colour) {
    this.#add('ring', 450, (pen, age) => {
      circle(pen, { x, z }, firstRadius + (lastRadius - firstRadius) * easeOut(age), 0.08, colour);
    });
  }

  /** @param {Point} place @param {number} radius How far the blast does damage. */
  blast({ x, z }, radius) {
    this.#add('blast', 520, (pen, age) => {
      const reach = radius * (0.3 + 0.7 * easeOut(age));
      glow(pen, { x, z }, 2 * radius, '#ff6a2b');
      disc(pen, { x, z }, reach, '#ff8a2b40');
      glow(pen, { x, z }, 1.3 * reach, FIRE);
      disc(pen, { x, z }, 0.45 * radius * (1 - age) ** 2, '#fff6dc');
      circle(pen, { x, z }, reach, 0.02 + 0.14 * (1 - age), FIRE);
    });
  }

  /** Marks where a fighter has fallen. @param {Point} place @param {string} colour */
  wreck({ x, z }, colour) {
    this.#add('wreck', 2000, (pen) => {
      circle(pen, { x, z }, 0.42, 0.05, colour);
      line(pen, { x: x - 0.18, z: z - 0.18 }, { x: x + 0.18, z: z + 0.18 }, 0.08, colour);
      line(pen, { x: x - 0.18, z: z + 0.18 }, { x: x + 0.18, z: z - 0.18 }, 0.08, colour);
    });
  }

  /** Says that the server has counted the player's shot. @param {Point} target The marker follows it. */
  hitMarker(target) {
    this.#add('hitMarker', 320, (pen, age) => {
      const gap = 0.55 + 0.2 * easeOut(age);
      for (let angle = TAU / 8; angle < TAU; angle += TAU / 4) {
        line(pen, ahead(target, angle, gap), ahead(target, angle, gap + 0.32), 0.1, '#fff');
      }
    });
  }

  /** @param {string} name @param {number} lifeMs @param {Effect['draw']} draw */
  #add(name, lifeMs, draw) {
    if (this.playing.length >= EFFECTS_MAX) this.playing.shift();
    this.playing.push({ name, bornAtMs: performance.now(), lifeMs, draw });
  }
}
