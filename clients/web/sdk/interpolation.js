/** @import { Pose, Space } from './protocol.js' */

/**
 * In metres, with y up. `facing` is in radians: 0 faces +z and a quarter turn faces +x.
 * @typedef {{ x: number, y: number, z: number, facing: number }} Position
 */

/** Playback trails the newest frame by this much, so that a frame that is a tick late goes unseen. */
const DELAY_TICKS = 2;
const SMOOTHING = 0.1;
/** A frame this far off its expected time is a stall or a rollback, which smoothing would take too long to follow. */
const RESYNC_MS = 500;
const SAMPLES_MAX = 32;

/** Maps local time to the ticks of one space. */
export class Timeline {
  #tickMs;
  /** The local time at which tick 0 would have arrived. */
  #originMs = Infinity;
  #shown = -Infinity;
  newest = 0;

  /** @param {Pick<Space, 'tickHz' | 'precision'>} space */
  constructor(space) {
    this.#tickMs = 1000 / space.tickHz;
    this.precision = space.precision;
  }

  /** @param {number} tick @param {number} nowMs */
  observe(tick, nowMs) {
    const originMs = nowMs - tick * this.#tickMs;
    if (Math.abs(originMs - this.#originMs) > RESYNC_MS) this.#originMs = originMs;
    else this.#originMs += (originMs - this.#originMs) * SMOOTHING;
    this.newest = tick;
  }

  /**
   * The fractional tick to show. It waits for a late frame rather than guess, and does not run backwards after one.
   * @param {number} nowMs
   */
  tickAt(nowMs) {
    const due = (nowMs - this.#originMs) / this.#tickMs - DELAY_TICKS;
    this.#shown = Math.min(this.newest, Math.max(this.#shown, due));
    return this.#shown;
  }
}

/** The recent poses of one entity. */
export class Track {
  #timeline;
  /** @type {{ tick: number, pose: Pose }[]} */
  #samples;

  /** @param {Timeline} timeline @param {Pose} pose */
  constructor(timeline, pose) {
    this.#timeline = timeline;
    this.#samples = [{ tick: timeline.newest, pose }];
  }

  /** @param {{ dx: number, dy: number, dz: number, facing?: number }} move At the timeline's newest tick. */
  move({ dx, dy, dz, facing }) {
    const tick = this.#timeline.newest;
    const { tick: tickBefore, pose } = this.#samples[this.#samples.length - 1];
    if (tick < tickBefore) this.#samples = [];
    // An entity that stood still sent nothing, and its first step must not be spread over that wait.
    else if (tick > tickBefore + 1) this.#samples.push({ tick: tick - 1, pose });
    this.#samples.push({
      tick,
      pose: { x: (pose.x + dx) | 0, y: (pose.y + dy) | 0, z: (pose.z + dz) | 0, facing: facing ?? pose.facing },
    });
    this.#samples.splice(0, Math.max(0, this.#samples.length - SAMPLES_MAX));
  }

  get newest() {
    return this.#atTick(Infinity);
  }

  /** @param {number} nowMs */
  at(nowMs) {
    return this.#atTick(this.#timeline.tickAt(nowMs));
  }

  /** @param {number} tick @returns {Position} */
  #atTick(tick) {
    const index = this.#samples.findLastIndex((sample) => sample.tick <= tick);
    const from = this.#samples[Math.max(index, 0)];
    const to = this.#samples[index + 1] ?? from;
    const share = from === to ? 0 : (tick - from.tick) / (to.tick - from.tick);
    const along = (/** @type {'x' | 'y' | 'z'} */ axis) =>
      (from.pose[axis] + (to.pose[axis] - from.pose[axis]) * share) * this.#timeline.precision;
    const turn = ((to.pose.facing - from.pose.facing + 384) % 256) - 128;
    const facing = (from.pose.facing + turn * share + 256) % 256;
    return { x: along('x'), y: along('y'), z: along('z'), facing: (facing / 128) * Math.PI };
  }
}
