import { colourOf } from '../colours.js';

/** @import { Mark, Survey } from '../types.js' */
/** @import { Tracked } from './fleet.js' */
/** @typedef {Mark & { shard: string, pod: string, fromX: number, fromZ: number }} Dot */
/** @typedef {(x: number, z: number) => [number, number]} Projection */

const ANIMATION_MS = 900;
/** With more dots than this, they jump to their new places, because animating them would take too much CPU. */
const ANIMATED_DOTS_MAX = 4000;
const PICK_RADIUS_PIXELS = 14;
const reducedMotion = matchMedia('(prefers-reduced-motion: reduce)');

/** The entities of one space, drawn as dots that move smoothly from each survey to the next. */
export class Dots {
  /** @type {Map<string, Dot>} */
  #dots = new Map();
  #surveyMs = 0;

  get all() {
    return [...this.#dots.values()];
  }

  get #progress() {
    if (reducedMotion.matches || this.#dots.size > ANIMATED_DOTS_MAX) return 1;
    return Math.min((performance.now() - this.#surveyMs) / ANIMATION_MS, 1);
  }

  get isAnimating() {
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
    const unsurveyed = new Set(
      cells.map(({ name }) => name).filter((name) => surveys.every((it) => it.shard !== name)),
    );
    const kept = this.all.filter(({ shard }) => unsurveyed.has(shard));
    const dots = new Map(kept.map((dot) => [dot.id, { ...dot, fromX: dot.x, fromZ: dot.z }]));

    for (const { shard, pod, entities } of surveys) {
      for (const mark of entities) {
        const [fromX, fromZ] = this.place(this.#dots.get(mark.id) ?? { ...mark, fromX: mark.x, fromZ: mark.z });
        dots.set(mark.id, { ...mark, shard, pod, fromX, fromZ });
      }
    }

    this.#dots = dots;
    this.#surveyMs = performance.now();
  }

  /** @param {Pick<Dot, 'x' | 'z' | 'fromX' | 'fromZ'>} dot @returns {[number, number]} */
  place({ x, z, fromX, fromZ }, progress = this.#progress) {
    return [fromX + (x - fromX) * progress, fromZ + (z - fromZ) * progress];
  }

  /** @param {Projection} project @param {number} x @param {number} y */
  near(project, x, y) {
    /** @type {Dot | undefined} */
    let nearest;
    let least = PICK_RADIUS_PIXELS;
    const progress = this.#progress;
    for (const dot of this.#dots.values()) {
      const [dotX, dotY] = project(...this.place(dot, progress));
      const distance = Math.hypot(dotX - x, dotY - y);
      if (distance < least) {
        nearest = dot;
        least = distance;
      }
    }
    return nearest;
  }

  /** @param {CanvasRenderingContext2D} pen @param {Projection} project @param {string} ink For the players' rings. */
  paint(pen, project, ink) {
    const progress = this.#progress;
    const radius = this.#dots.size > 1500 ? 1.6 : 2.8;
    pen.strokeStyle = ink;
    pen.lineWidth = 1.5;

    // Players are drawn last, so that they are on top.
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
