import { distance, read } from './fields.js';

/** @import { Replica } from './sdk/index.js' */
/** @import { Livery } from './colours.js' */
/** @import { Stats } from './fields.js' */

const SWING_MS = 320;

/** A unit, a core or a blocker, with what it takes to animate it. */
export class Actor {
  x = 0;
  z = 0;
  /** 1 for east and -1 for west: figures are drawn from the side. */
  heading = 1;
  /** In radians of the walk cycle, and 0 at rest. */
  stride = 0;
  /** Runs from 1 to 0 after a blow. */
  swing = 0;
  hurtAtMs = -Infinity;
  #struckAtMs = -Infinity;
  #strikes;

  /** @param {Replica} entity @param {Livery} livery @param {Stats | undefined} stats Only a unit has any. */
  constructor(entity, livery, stats) {
    this.entity = entity;
    this.id = entity.id;
    this.kind = entity.kind;
    this.livery = livery;
    this.stats = stats;
    this.side = read(entity, 'Body', 'side') ?? undefined;
    this.seat = read(entity, 'Troop', 'seat');
    this.radius = read(entity, 'Body', 'radius') ?? 0;
    this.sight = read(entity, 'Body', 'sight') ?? 0;
    this.hp = read(entity, 'Body', 'hp') ?? 0;
    this.hpMax = read(entity, 'Body', 'hp_max') ?? 1;
    this.#strikes = read(entity, 'Troop', 'strikes');
    if (this.side === 1) this.heading = -1;
  }

  /** @param {number} nowMs @returns {string | undefined} Whom it has struck since the last update. */
  update(nowMs) {
    const position = this.entity.positionAt(nowMs);
    if (position) {
      const step = distance(this, position);
      this.stride = step > 0.001 ? this.stride + step * 4.5 : 0;
      // The margin keeps one that walks north or south from flickering.
      const east = Math.sin(position.facing);
      if (Math.abs(east) > 0.2) this.heading = Math.sign(east);
      this.x = position.x;
      this.z = position.z;
    }
    const hp = read(this.entity, 'Body', 'hp') ?? this.hp;
    if (hp < this.hp) this.hurtAtMs = nowMs;
    this.hp = hp;

    const strikes = read(this.entity, 'Troop', 'strikes');
    const struck = strikes !== this.#strikes;
    this.#strikes = strikes;
    if (struck) this.#struckAtMs = nowMs;
    this.swing = Math.max(0, 1 - (nowMs - this.#struckAtMs) / SWING_MS);
    return (struck && read(this.entity, 'Troop', 'victim')) || undefined;
  }
}
