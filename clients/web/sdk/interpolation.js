// Smooths movement for drawing. Each entity keeps its recent poses by tick, and is drawn between two of them, a little
// behind the newest frame. Nothing is extrapolated.

/** @import { Move } from './moves.js' */
/** @import { Pose, Space } from './protocol.js' */

/**
 * In metres, with y up. `facing` is in radians: 0 faces +z and a quarter turn faces +x.
 * @typedef {{ x: number, y: number, z: number, facing: number }} Position
 */

/** Playback trails the newest frame by this much, so that a frame that is a tick late goes unseen. */
const DELAY_TICKS = 2;
/** The weight of each new frame in the moving average of arrival times, which evens out the network's jitter. */
const SMOOTHING = 0.1;
/** A frame this far off its expected time is a stall or a rollback, which smoothing would take too long to follow. */
const RESYNC_MS = 500;
const SAMPLES_MAX = 32;
/** `Pose.facing` is in 256ths of a turn. */
const FULL_TURN = 256;
const HALF_TURN = FULL_TURN / 2;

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
   * The fractional tick to draw. It stops at the newest tick while a frame is late, and does not go back when the late
   * frame arrives.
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

  /** @param {Move} move What the entity did in the timeline's newest tick. */
  move({ dx, dy, dz, facing }) {
    const tick = this.#timeline.newest;
    const { tick: previousTick, pose } = this.#samples[this.#samples.length - 1];
    if (tick < previousTick) {
      // The space has been rolled back, so the samples are from ticks that were undone.
      this.#samples = [];
    } else if (tick > previousTick + 1) {
      // The entity stood still until the last tick. Without this sample, its step would be spread over the whole wait.
      this.#samples.push({ tick: tick - 1, pose });
    }

    // `| 0` wraps at 32 bits, as the server does.
    const moved = { x: (pose.x + dx) | 0, y: (pose.y + dy) | 0, z: (pose.z + dz) | 0, facing: facing ?? pose.facing };
    this.#samples.push({ tick, pose: moved });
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
    const fraction = from === to ? 0 : (tick - from.tick) / (to.tick - from.tick);

    const { precision } = this.#timeline;
    return {
      x: lerp(from.pose.x, to.pose.x, fraction) * precision,
      y: lerp(from.pose.y, to.pose.y, fraction) * precision,
      z: lerp(from.pose.z, to.pose.z, fraction) * precision,
      facing: (lerpFacing(from.pose.facing, to.pose.facing, fraction) / HALF_TURN) * Math.PI,
    };
  }
}

/** @param {number} from @param {number} to @param {number} fraction */
function lerp(from, to, fraction) {
  return from + (to - from) * fraction;
}

/**
 * Turns the short way round.
 * @param {number} from
 * @param {number} to
 * @param {number} fraction
 */
function lerpFacing(from, to, fraction) {
  const shortestTurn = ((to - from + FULL_TURN + HALF_TURN) % FULL_TURN) - HALF_TURN;
  return (from + shortestTurn * fraction + FULL_TURN) % FULL_TURN;
}
