import { speciesOf } from './monsters.js';
import { clamp } from './noise.js';
import { UNITS } from './pen.js';

/** @import { Replica } from './sdk/index.js' */
/** @import { Stance } from './heroes.js' */
/** @import { Gear, Outfit } from './items.js' */

const FADE_MS = 280;
const SWING_MS = 340;
const FLINCH_MS = 220;
const STRIDE_METRES = 2.1;

/** Height and half width, in art units. */
const SIZES = new Map([
  ['Hero', { height: 52, reach: 14 }],
  ['Loot', { height: 24, reach: 14 }],
  ['Portal', { height: 78, reach: 32 }],
  ['Waystone', { height: 78, reach: 32 }],
  ['Stairs', { height: 62, reach: 32 }],
]);

/** An entity as it is shown: where, in which stance, and for a moment after it has left. */
export class Actor {
  x = 0;
  z = 0;
  /** 1 when it faces east, -1 when west. */
  side = 1;
  /** Its health as a share of the maximum. It lags behind the real value, so that a blow shows on the bar. */
  healthShown;
  /** @type {number | undefined} */
  leftMs;
  struckMs = -Infinity;
  #enteredMs;
  #swungMs = -Infinity;
  #away = false;
  #walked = 0;
  #pace = 0;
  #phase;

  /** @param {Replica} replica @param {number} nowMs */
  constructor(replica, nowMs) {
    this.replica = replica;
    this.#enteredMs = nowMs;
    this.#phase = [...replica.id].reduce((sum, digit) => (sum * 31 + parseInt(digit, 16)) % 997, 0) / 100;
    this.healthShown = this.health;
    this.x = replica.position?.x ?? 0;
    this.z = replica.position?.z ?? 0;
  }

  /** @param {string} kind */
  static shows(kind) {
    return kind === 'Monster' || SIZES.has(kind);
  }

  get kind() {
    return this.replica.kind;
  }

  get isGateway() {
    return ['Portal', 'Stairs', 'Waystone'].includes(this.kind);
  }

  get outfit() {
    return /** @type {Outfit} */ (this.replica.get('Outfit', 'worn') ?? {});
  }

  /** @returns {Gear | undefined} The item that lies with a heap of gold, or alone. */
  get find() {
    const sort = this.text('Find', 'sort');
    return sort ? { sort, power: this.number('Find', 'power') } : undefined;
  }

  get size() {
    return SIZES.get(this.kind) ?? speciesOf(this.text('Beast', 'species'));
  }

  get health() {
    return clamp(this.number('Vitals', 'hp') / Math.max(1, this.number('Vitals', 'hp_max')), 0, 1);
  }

  /** @param {string} component @param {string} field */
  number(component, field) {
    return Number(this.replica.get(component, field) ?? 0);
  }

  /** @param {string} component @param {string} field */
  text(component, field) {
    return String(this.replica.get(component, field) ?? '');
  }

  /** @param {number} nowMs @param {number} seconds Since the last update. @param {Actor | undefined} target */
  update(nowMs, seconds, target) {
    const settle = (/** @type {number} */ rate) => 1 - Math.exp(-rate * seconds);
    this.healthShown += (this.health - this.healthShown) * settle(4);
    const position = this.replica.positionAt(nowMs);
    if (!position) return;
    const moved = Math.hypot(position.x - this.x, position.z - this.z);
    this.x = position.x;
    this.z = position.z;
    this.#walked += moved;
    this.#pace += (Number(moved > 0.001) - this.#pace) * settle(14);
    const facing = target && this.#pace < 0.5 ? Math.atan2(target.x - this.x, target.z - this.z) : position.facing;
    // Walking due north or south keeps the side it had, or the figure would flicker between the two.
    if (Math.abs(Math.sin(facing)) > 0.15) this.side = Math.sign(Math.sin(facing));
    this.#away = Math.cos(facing) < -0.8;
  }

  /** @param {number} nowMs */
  swing(nowMs) {
    this.#swungMs = nowMs;
  }

  /** @param {number} nowMs @returns {Stance} */
  stance(nowMs) {
    return {
      time: nowMs / 1000 + this.#phase,
      step: Math.sin((this.#walked / STRIDE_METRES) * Math.PI * 2) * this.#pace,
      swing: clamp((nowMs - this.#swungMs) / SWING_MS, 0, 1),
      away: this.#away,
    };
  }

  /** @param {number} nowMs From 1 at a blow to 0. */
  flinch(nowMs) {
    return 1 - clamp((nowMs - this.struckMs) / FLINCH_MS, 0, 1);
  }

  /** @param {number} nowMs */
  opacity(nowMs) {
    const share = this.leftMs === undefined ? (nowMs - this.#enteredMs) / FADE_MS : 1 - (nowMs - this.leftMs) / FADE_MS;
    return clamp(share, 0, 1);
  }

  /**
   * How far a point of the ground plane is from the middle of the figure as drawn: under 1 is on it.
   * @param {number} x
   * @param {number} z
   */
  distanceTo(x, z) {
    const { height, reach } = this.size;
    const slack = 9;
    return Math.hypot(
      ((x - this.x) * UNITS) / (reach + slack),
      ((z - this.z) * UNITS + height / 2) / (height / 2 + slack),
    );
  }
}
