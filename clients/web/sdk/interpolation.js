// Smooths movement for drawing. Each entity keeps its recent poses by tick, and is drawn between two of them, a little
// behind the newest frame. Nothing is extrapolated.

/** @import { Move } from './moves.js' */
/** @import { Pose } from './protocol.js' */
/** @import { Timeline } from './timeline.js' */

/**
 * In metres, with y up. `facing` is in radians: 0 faces +z and a quarter turn faces +x.
 * @typedef {{ x: number, y: number, z: number, facing: number }} Position
 */
/** @typedef {Pose & { tick: number }} Sample */

const RING_SIZE_MIN = 32;
/** `Pose.facing` is in 256ths of a turn. */
const FULL_TURN = 256;
const HALF_TURN = FULL_TURN / 2;

/** The recent poses of one entity. */
export class Track {
  #timeline;
  /** @type {Sample[]} A ring buffer whose objects are reused, so that a crowd on the move makes no garbage. */
  #samples = [];
  /** How many samples have been added, including those since overwritten. */
  #count = 0;
  #ringSize;

  /** @param {Timeline} timeline @param {Pose} pose */
  constructor(timeline, { x, y, z, facing }) {
    this.#timeline = timeline;
    // Twice the longest delay, because a burst of early frames leaves playback further behind than its delay.
    this.#ringSize = Math.max(2 * Math.ceil(timeline.delayTicksMax) + 1, RING_SIZE_MIN);
    this.#add(timeline.newest, x, y, z, facing);
  }

  /** @param {Move} move What the entity did between the timeline's last two frames. */
  move(move) {
    const { newest, previous } = this.#timeline;
    const { tick, x, y, z, facing } = this.#sample(this.#count - 1);
    if (newest < tick) {
      // The space has been rolled back, so the samples are from ticks that were undone.
      this.#count = 0;
    } else if (previous > tick) {
      // The entity stood still until the previous frame. Without this sample, its step would span the whole wait.
      this.#add(previous, x, y, z, facing);
    }

    // `| 0` wraps at 32 bits, as the server does.
    this.#add(newest, (x + move.dx) | 0, (y + move.dy) | 0, (z + move.dz) | 0, move.facing ?? facing);
  }

  get newest() {
    return this.#atTick(Infinity);
  }

  /** @param {number} nowMs */
  at(nowMs) {
    return this.#atTick(this.#timeline.draw(nowMs));
  }

  /** @param {number} tick @param {number} x @param {number} y @param {number} z @param {number} facing */
  #add(tick, x, y, z, facing) {
    if (this.#samples.length < this.#ringSize) this.#samples.push({ tick: 0, x: 0, y: 0, z: 0, facing: 0 });

    const sample = this.#sample(this.#count);
    sample.tick = tick;
    sample.x = x;
    sample.y = y;
    sample.z = z;
    sample.facing = facing;
    this.#count++;
  }

  /** @param {number} index Counts from the first sample that was added. */
  #sample(index) {
    return this.#samples[index % this.#ringSize];
  }

  /** @param {number} tick @returns {Position} */
  #atTick(tick) {
    const oldest = Math.max(this.#count - this.#ringSize, 0);
    let next = this.#count;
    while (next > oldest && this.#sample(next - 1).tick > tick) next--;

    const from = this.#sample(Math.max(next - 1, oldest));
    const to = this.#sample(Math.min(next, this.#count - 1));
    const fraction = from === to ? 0 : (tick - from.tick) / (to.tick - from.tick);

    const { precision } = this.#timeline;
    return {
      x: lerp(from.x, to.x, fraction) * precision,
      y: lerp(from.y, to.y, fraction) * precision,
      z: lerp(from.z, to.z, fraction) * precision,
      facing: (lerpFacing(from.facing, to.facing, fraction) / HALF_TURN) * Math.PI,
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
