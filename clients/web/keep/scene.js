import { buildingBox } from './designs.js';
import { read } from './fields.js';
import { parseLevel } from './level.js';

/** @import { Box } from './boxes.js' */
/** @import { Design } from './designs.js' */
/** @import { Point } from './fields.js' */
/** @import { Client, Position, Replica } from './sdk/index.js' */

/**
 * @typedef {object} Unit A settler or a villager.
 * @property {string} id
 * @property {string | undefined} name A villager has none.
 * @property {boolean} isOwn
 * @property {Position} at
 * @property {number} stride Metres walked since it last stood still, which swing its legs.
 */
/** @typedef {{ id: string, design: Design, box: Box, wood: number, owner: string | undefined }} Building */

/** The yard and all that is in it, as it is to be drawn in this frame. */
export class Scene {
  /** @type {Map<string, Unit>} */
  units = new Map();
  /** @type {Building[]} */
  buildings = [];
  /** @type {{ at: Point, sinceMs: number } | undefined} Where the player last asked to walk. */
  goal;
  #client;
  #yard;

  /** @param {Client} client @returns {Scene | undefined} Undefined until the level has come. */
  static enter(client) {
    const yard = client.space && client.entities.get(client.space.entity);
    return yard && read(yard, 'Level', 'obj') ? new Scene(client, yard) : undefined;
  }

  /** @param {Client} client @param {Replica} yard The space's own entity. */
  constructor(client, yard) {
    this.#client = client;
    this.#yard = yard;
    this.blocks = parseLevel(read(yard, 'Level', 'obj') ?? '');
    this.ladder = read(yard, 'Level', 'ladder') ?? [];
    this.jump = read(yard, 'Level', 'jump') ?? [];
    this.gatePosts = read(yard, 'Gate', 'posts') ?? [];
  }

  get isGateShut() {
    return read(this.#yard, 'Gate', 'is_shut') ?? false;
  }

  get own() {
    return this.units.get(this.#client.player?.id ?? '');
  }

  get ownWood() {
    return read(this.#client.player, 'Stock', 'wood') ?? 0;
  }

  /** @param {number} nowMs */
  update(nowMs) {
    const previous = this.units;
    this.units = new Map();
    this.buildings = [];

    for (const entity of this.#client.entities.values()) {
      const { id, kind } = entity;
      const at = entity.positionAt(nowMs);
      if (!at) continue;

      if (kind === 'Wall' || kind === 'Chest') {
        const wood = read(entity, 'Stock', 'wood') ?? 0;
        const owner = read(entity, 'Deed', 'owner');
        this.buildings.push({ id, design: kind, box: buildingBox(kind, at), wood, owner });
      } else if (kind === 'Settler' || kind === 'Villager') {
        const name = read(entity, 'Look', 'name');
        const isOwn = entity === this.#client.player;
        this.units.set(id, { id, name, isOwn, at: { ...at }, stride: strideAfter(previous.get(id), at) });
      }
    }
  }
}

/** @param {Unit | undefined} before @param {Point} at */
function strideAfter(before, at) {
  if (!before) return 0;
  const step = Math.hypot(at.x - before.at.x, at.y - before.at.y, at.z - before.at.z);
  return step > 0.001 ? before.stride + step : 0;
}
