import { TEAM_COLOURS } from './colours.js';
import { read } from './fields.js';

/** @import { Replica } from './sdk/index.js' */

/** A fighter as it is drawn. */
export class Actor {
  x = 0;
  z = 0;
  facing = 0;
  /** Its health in the last frame that was drawn. */
  hp = 0;
  /** When each of these last happened to the fighter, which its animations start from. */
  hurtAtMs = -Infinity;
  firedAtMs = -Infinity;
  deployedAtMs = -Infinity;

  /** @param {Replica} entity @param {string} freePlayColour */
  constructor(entity, freePlayColour) {
    this.entity = entity;
    this.id = entity.id;
    this.freePlayColour = freePlayColour;
  }

  get name() {
    return read(this.entity, 'Fighter', 'name') ?? '';
  }

  get team() {
    return read(this.entity, 'Fighter', 'team') ?? undefined;
  }

  get kills() {
    return read(this.entity, 'Fighter', 'kills') ?? 0;
  }

  get deaths() {
    return read(this.entity, 'Fighter', 'deaths') ?? 0;
  }

  /** 0 while nothing can touch it. */
  get radius() {
    return read(this.entity, 'Body', 'radius') ?? 0;
  }

  get isAlive() {
    return this.hp > 0;
  }

  get colour() {
    return this.team === undefined ? this.freePlayColour : TEAM_COLOURS[this.team];
  }
}
