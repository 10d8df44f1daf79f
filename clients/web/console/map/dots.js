import { colourOf } from '../colours.js';

/** @import { Mark, Survey } from '../types.js' */
/** @import { Tracked } from './fleet.js' */
/** @typedef {Mark & { shard: string, pod: string, fromX: number, fromZ: number }} Dot */
/** @typedef {(x: number, z: number) => [number, number]} Projection */

const GLIDE_MS = 900;
/** More than these jump to their new places, which spares the operator's laptop. */
const GLIDING_MAX = 4000;
const REACH_PIXELS = 14;
const stillness = matchMedia('(prefers-reduced-motion: reduce)');

/** The entities of one space, which glide from each survey to the next. */
export class Dots {
  /** @type {Map<string, Dot>} */
  #dots = new Map();
  #surveyMs = 0;

  get all() {
    return [...this.#dots.values()];
  }

  get #progress() {
    if (stillness.matches || this.#dots.size > GLIDING_MAX) return 1;
    return Math.min((performance.now() - this.#surveyMs) / GLIDE_MS, 1);
  }

  get isGliding() {
    return this.#progress < 1;
  }

  /** @param {string | undefined} id */
  get(id) {
    return this.#dots.get(id ?? '');
  }

  /** @param {Tracked[]} cells */
  recolour(cells) {
    const owners = new Map(cells.map(({ name, owner }) => [name, owner]));
    for (const dot of this.#dots.values()) dot.pod = owners.get(dot.shard) ?? dot.pod;
  }

  /** A cell that is between pods has no survey, and keeps its dots. @param {Survey[]} surveys @param {Tracked[]} cells */
  take(surveys, cells) {
    const unheard = new Set(cells.map(({ name }) => name).filter((name) => surveys.every((it) => it.shard !== name)));
    const kept = this.all.filter(({ shard }) => unheard.has(shard));
    const dots = new Map(kept.map((dot) => [dot.id, { ...dot, fromX: dot.x, fromZ: dot.z }]));
    for (const { shard, pod, entities } of surveys) {
      for (const mark of entities) {
        const [fromX, fromZ] = this.place(this.#dots.get(mark.id) ?? { ...mark, fromX: mark.x, fromZ: mark.z });
        dots.set(mark.id, { ...mark, shard, pod, fromX, fromZ });
      }
    }
    [this.#dots, this.#surveyMs] = [dots, performance.now()];
  }

  /** @param {Pick<Dot, 'x' | 'z' | 'fromX' | 'fromZ'>} dot @returns {[number, number]} */
  place({ x, z, fromX, fromZ }, progress = this.#progress) {
    return [fromX + (x - fromX) * progress, fromZ + (z - fromZ) * progress];
  }

  /** @param {Projection} project @param {number} x @param {number} y */
  near(project, x, y) {
    let [nearest, least] = [/** @type {Dot | undefined} */ (undefined), REACH_PIXELS];
    const progress = this.#progress;
    for (const dot of this.#dots.values()) {
      const [dotX, dotY] = project(...this.place(dot, progress));
      const distance = Math.hypot(dotX - x, dotY - y);
      if (distance < least) [nearest, least] = [dot, distance];
    }
    return nearest;
  }

  /** @param {CanvasRenderingContext2D} pen @param {Projection} project @param {string} ink Rings the players. */
  paint(pen, project, ink) {
    const [progress, radius] = [this.#progress, this.#dots.size > 1500 ? 1.6 : 2.8];
    [pen.strokeStyle, pen.lineWidth] = [ink, 1.5];
    for (const players of [false, true]) {
      for (const dot of this.#dots.values()) {
        if (dot.player !== players) continue;
        pen.beginPath();
        pen.arc(...project(...this.place(dot, progress)), players ? radius + 2 : radius, 0, 2 * Math.PI);
        pen.fillStyle = colourOf(dot.pod);
        pen.fill();
        if (players) pen.stroke();
      }
    }
  }
}
