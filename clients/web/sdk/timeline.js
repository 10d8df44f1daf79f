// Decides which tick to draw. Playback trails the frames by the gap between two of them, and by a margin for late ones
// that follows the jitter of their arrivals. It waits for a late frame rather than extrapolate, and never runs
// backwards. All SDKs have the same rules, which clients/vectors/playback.json checks.

/** @import { Space } from './protocol.js' */

const DELAY_TICKS_MIN = 2;
/** The delay is at most the longer of these two. */
const DELAY_TICKS_MAX = 12;
const DELAY_MS_MAX = 500;
/** The weight of each new frame in the moving averages of arrival times and of their jitter. */
const ARRIVAL_WEIGHT = 0.1;
const JITTER_WEIGHT = 1 / 16;
/** The margin for late frames, in mean deviations of the arrival times. */
const JITTER_MARGIN = 3;
/** Playback runs faster by at most this share while its delay shrinks. */
const CATCH_UP_RATE = 0.1;
/** A frame this far off its expected time is a stall or a rollback, which smoothing would take too long to follow. */
const RESYNC_MS = 500;

/** Maps local time to the ticks of one space. */
export class Timeline {
  #tickMs;
  /** @type {number | undefined} When the newest frame should have arrived, with jitter smoothed out. */
  #newestAtMs;
  /** The mean deviation of the arrival times. */
  #jitterMs = 0;
  #delayTicks = DELAY_TICKS_MIN;
  /** @type {number | undefined} */
  #drawn;
  /** Whether the present synchronous run of game code has drawn already. */
  #isHeld = false;
  /** The tick of the newest frame. */
  newest = 0;
  /** The tick of the frame before the newest. Until there is one, it equals `newest`. */
  previous = 0;
  /** The tick of the first frame, whose poses are drawn until playback has reached it. */
  first = 0;

  /** @param {Pick<Space, 'tickHz' | 'precision'>} space */
  constructor(space) {
    this.#tickMs = 1000 / Math.max(space.tickHz, 1);
    this.delayTicksMax = Math.max(DELAY_TICKS_MAX, DELAY_MS_MAX / this.#tickMs);
    this.precision = space.precision;
  }

  get hasDrawn() {
    return this.#drawn !== undefined;
  }

  /** The tick that playback last drew, or else the newest. */
  get drawnTick() {
    return this.#drawn ?? this.newest;
  }

  /** @param {number} tick @param {number} nowMs */
  observe(tick, nowMs) {
    this.#isHeld = false;
    this.previous = this.#newestAtMs === undefined ? tick : this.newest;
    this.newest = tick;
    if (this.#newestAtMs === undefined) {
      this.#newestAtMs = nowMs;
      this.first = tick;
      return;
    }

    const gap = tick - this.previous;
    const expectedAtMs = this.#newestAtMs + gap * this.#tickMs;
    const latenessMs = nowMs - expectedAtMs;
    if (Math.abs(latenessMs) > RESYNC_MS) {
      this.#newestAtMs = nowMs;
    } else {
      this.#newestAtMs = expectedAtMs + latenessMs * ARRIVAL_WEIGHT;
      this.#jitterMs += (Math.abs(latenessMs) - this.#jitterMs) * JITTER_WEIGHT;
    }

    const margin = Math.max((JITTER_MARGIN * this.#jitterMs) / this.#tickMs, 1);
    const wanted = Math.min(Math.max(gap + margin, DELAY_TICKS_MIN), this.delayTicksMax);
    this.#delayTicks = Math.max(wanted, this.#delayTicks - gap * CATCH_UP_RATE);
  }

  /**
   * Moves on to the fractional tick that is due at a time, and returns it.
   * @param {number} nowMs
   */
  advance(nowMs) {
    if (this.#newestAtMs === undefined || !Number.isFinite(nowMs)) return this.drawnTick;

    const due = this.newest + (nowMs - this.#newestAtMs) / this.#tickMs - this.#delayTicks;
    this.#drawn = Math.min(Math.max(this.#drawn ?? due, due), this.newest);
    return this.#drawn;
  }

  /**
   * The tick to draw. Only the first call in a synchronous run of game code advances, because the server rewinds all
   * entities to one tick, however long the game took to draw them.
   * @param {number} nowMs
   */
  draw(nowMs) {
    if (this.#isHeld) return this.drawnTick;

    this.#isHeld = true;
    queueMicrotask(() => {
      this.#isHeld = false;
    });
    return this.advance(nowMs);
  }
}
