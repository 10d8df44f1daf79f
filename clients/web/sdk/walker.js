// A round body that walks at one speed, slides along walls, and is blocked by other bodies.
//
// This is a port of the server's crates/walker, and a prediction is exact only if the two agree to the bit. So a step
// rounds what it takes to f32, works in f64 in the same order as the server, and rounds its result to f32.
// clients/vectors/walker.json checks the agreement.

/** @typedef {{ x: number, y: number, z: number }} Vector In metres, with y up. */
/** @typedef {{ x: number, z: number }} Point */
/** @typedef {{ x: number, z: number, radius: number }} Circle Another body, which blocks a walker. */
/** @typedef {{ isWalkable(x: number, z: number): boolean }} Tiles */
/**
 * How far the walker reaches into an obstacle, and the shortest push that gets it out.
 * @typedef {{ depth: number, push: Point }} Overlap
 */

/**
 * A step is cut into parts of at most half the radius, so that it passes through nothing. A step that would take more
 * parts than this is shortened.
 */
const PARTS_MAX = 64;
/** How often one part is pushed out of what it overlaps. A corner takes two pushes. */
const PUSHES_MAX = 4;
/** An overlap up to this deep, in metres, is put down to rounding. */
const TOLERANCE = 1e-3;
const RADIUS_MIN = 0.05;
const RADIUS_MAX = 4;
const TILE_MIN = -(2 ** 31);
const TILE_MAX = 2 ** 31 - 1;

export class Walker {
  /** @param {{ speed: number, radius: number }} options In metres a second, and in metres from 0.05 to 4. */
  constructor({ speed, radius }) {
    this.speed = speed;
    this.radius = radius;
  }

  /**
   * Where the walker is after `seconds` of walking. Its height does not change.
   * @param {Vector} position
   * @param {Point} direction One that is shorter than 1 is slower, and a longer one is no faster.
   * @param {number} seconds
   * @param {Tiles} walls
   * @param {readonly Circle[]} [bodies] A walker that overlaps one of these can get out, and no further in.
   * @returns {Vector}
   */
  step(position, direction, seconds, walls, bodies = []) {
    const start = rounded(position);
    const heading = rounded(direction);
    const radius = clamp(Math.fround(this.radius), RADIUS_MIN, RADIUS_MAX);
    const partMax = radius / 2;

    const length = lengthOf(heading);
    const wanted = Math.min(length, 1) * Math.fround(this.speed) * Math.fround(seconds);
    if (!Number.isFinite(wanted) || !Number.isFinite(length) || wanted <= 0) {
      return { x: start.x, y: position.y, z: start.z };
    }
    const distance = Math.min(wanted, PARTS_MAX * partMax);
    const parts = Math.ceil(distance / partMax);
    const part = scaled(heading, distance / parts / length);

    const obstacles = new Obstacles(start, radius, walls, bodies);
    let at = start;
    for (let done = 0; done < parts; done++) {
      const clear = obstacles.pushedClear(plus(at, part));
      if (!clear) break;
      at = clear;
    }
    return { x: Math.fround(at.x), y: position.y, z: Math.fround(at.z) };
  }
}

/** What blocks one step. */
class Obstacles {
  #start;
  #radius;
  #walls;
  #bodies;

  /** @param {Point} start @param {number} radius @param {Tiles} walls @param {readonly Circle[]} bodies */
  constructor(start, radius, walls, bodies) {
    this.#start = start;
    this.#radius = radius;
    this.#walls = walls;
    this.#bodies = bodies;
  }

  /** @param {Point} wanted @returns {Point | undefined} Undefined if the walker does not fit there. */
  pushedClear(wanted) {
    let at = wanted;
    for (let pushes = 0; pushes < PUSHES_MAX; pushes++) {
      const overlap = this.#deepestOverlap(at);
      if (!overlap) return at;
      at = plus(at, overlap.push);
    }

    const depthLeft = this.#deepestOverlap(at)?.depth ?? 0;
    return depthLeft > TOLERANCE ? undefined : at;
  }

  /**
   * The deepest goes first, or a walker would catch on the joints between the tiles of a wall.
   * @param {Point} at
   */
  #deepestOverlap(at) {
    const start = this.#start;
    const radius = this.#radius;
    /** @type {Overlap | undefined} */
    let deepest;

    for (let z = tileOf(at.z - radius); z <= tileOf(at.z + radius); z++) {
      for (let x = tileOf(at.x - radius); x <= tileOf(at.x + radius); x++) {
        if (this.#walls.isWalkable(x, z)) continue;
        deepest = deeper(deepest, awayFromTile(at, x, z), awayFromTile(start, x, z), radius);
      }
    }
    for (const body of this.#bodies) {
      const centre = rounded(body);
      deepest = deeper(deepest, minus(at, centre), minus(start, centre), radius + Math.fround(body.radius));
    }
    return deepest;
  }
}

/**
 * The overlap with one more obstacle, if that is deeper than `deepest`.
 * @param {Overlap | undefined} deepest
 * @param {Point} away From the obstacle's nearest point to the walker.
 * @param {Point} awayAtStart The same where the step began.
 * @param {number} clearance How far the walker keeps from that point.
 */
function deeper(deepest, away, awayAtStart, clearance) {
  const distance = lengthOf(away);
  if (distance === 0 || distance >= clearance) return deepest;

  const atStart = lengthOf(awayAtStart);
  const isInsideAlready = atStart < clearance - TOLERANCE;
  const depth = (isInsideAlready ? atStart : clearance) - distance;
  if (depth > (deepest?.depth ?? 0)) return { depth, push: scaled(away, depth / distance) };
  return deepest;
}

/** @param {Point} point @param {number} x @param {number} z */
function awayFromTile(point, x, z) {
  return minus(point, { x: clamp(point.x, x, x + 1), z: clamp(point.z, z, z + 1) });
}

/** Saturates at 32 bits as the server does, which also keeps a loop over tiles finite. @param {number} coordinate */
function tileOf(coordinate) {
  return clamp(Math.floor(coordinate), TILE_MIN, TILE_MAX);
}

/** @param {number} value @param {number} min @param {number} max */
function clamp(value, min, max) {
  if (value < min) return min;
  return value > max ? max : value;
}

/** Not `Math.hypot`, whose last bit differs between platforms. @param {Point} point */
const lengthOf = ({ x, z }) => Math.sqrt(x * x + z * z);
/** @param {Point} point */
const rounded = ({ x, z }) => ({ x: Math.fround(x), z: Math.fround(z) });
/** @param {Point} one @param {Point} other */
const plus = (one, other) => ({ x: one.x + other.x, z: one.z + other.z });
/** @param {Point} one @param {Point} other */
const minus = (one, other) => ({ x: one.x - other.x, z: one.z - other.z });
/** @param {Point} point @param {number} factor */
const scaled = ({ x, z }, factor) => ({ x: x * factor, z: z * factor });
