import { Actor } from './actor.js';
import { Effects } from './effects.js';
import { titleOf } from './items.js';
import { Terrain } from './terrain.js';

/** @import { Client, Replica } from './sdk/index.js' */
/** @import { Gear } from './items.js' */

/** A monster that leaves the view this soon after a blow has died of it. */
const DEATH_WINDOW_MS = 300;

/** What there is to draw, kept in step with a client's replicas. */
export class Scene {
  /** @type {Terrain | undefined} */
  terrain;
  /** @type {Map<string, Actor>} */
  actors = new Map();
  effects = new Effects();
  #client;

  /** @param {Client} client */
  constructor(client) {
    this.#client = client;
    client.on('space', () => {
      this.terrain = undefined;
      this.actors.clear();
      this.effects = new Effects();
    });
    client.on('enter', (replica) => this.#enter(replica));
    client.on('leave', (replica) => this.#leave(replica));
    client.on('change', (replica, { component }) => {
      if (component === 'Terrain') this.#enter(replica);
    });
    client.handle('Struck', ({ attacker, target, damage }) =>
      this.#struck(String(attacker), String(target), Number(damage)),
    );
    client.handle('Looted', ({ gold }) => {
      if (this.hero && Number(gold) > 0) this.effects.gain(this.hero, `+${gold} gold`);
    });
    client.handle('Found', (find) => {
      if (this.hero) this.effects.gain(this.hero, titleOf(/** @type {Gear} */ (find)), 1, '#bfe6ff');
    });
    client.handle('Fell', () => {
      const position = client.player?.position;
      if (position) this.effects.puff(position);
    });
  }

  get hero() {
    return this.actors.get(this.#client.player?.id ?? '');
  }

  /** The space's own entity. */
  get zone() {
    return this.#client.entities.get(this.#client.space?.entity ?? '');
  }

  /** @param {Actor} actor */
  targetOf(actor) {
    return this.actors.get(actor.text('Fighter', 'target'));
  }

  /** @param {number} nowMs @param {number} seconds Since the last update. */
  update(nowMs, seconds) {
    this.#sweep(nowMs);
    for (const actor of this.actors.values()) actor.update(nowMs, seconds, this.targetOf(actor));
  }

  /**
   * What a click at this point would act on.
   * @param {{ x: number, z: number }} point
   */
  actorAt({ x, z }) {
    return [...this.actors.values()]
      .filter((actor) => actor.kind !== 'Hero' && actor.leftMs === undefined && actor.distanceTo(x, z) < 1)
      .sort((a, b) => a.distanceTo(x, z) - b.distanceTo(x, z))
      .at(0);
  }

  /** @param {Replica} replica */
  #enter(replica) {
    if (replica === this.zone) {
      const title = replica.get('Terrain', 'title');
      const theme = replica.get('Terrain', 'theme');
      const rows = replica.get('Terrain', 'rows');
      if (Array.isArray(rows) && rows.length > 0) this.terrain = new Terrain(String(title), String(theme), rows);
    } else if (Actor.shows(replica.kind) && replica.position) {
      this.actors.set(replica.id, new Actor(replica, performance.now()));
    }
  }

  /** @param {Replica} replica */
  #leave(replica) {
    const nowMs = performance.now();
    // A hidden tab never calls `update`, so departed actors would pile up unless they were also swept here.
    this.#sweep(nowMs);
    const actor = this.actors.get(replica.id);
    if (actor) actor.leftMs = nowMs;
  }

  /** @param {number} nowMs */
  #sweep(nowMs) {
    for (const [id, actor] of this.actors) {
      if (actor.leftMs === undefined || actor.opacity(nowMs) > 0) continue;
      if (actor.kind === 'Monster' && actor.leftMs - actor.struckMs < DEATH_WINDOW_MS) this.effects.puff(actor);
      this.actors.delete(id);
    }
  }

  /** @param {string} attackerId @param {string} targetId @param {number} damage */
  #struck(attackerId, targetId, damage) {
    const nowMs = performance.now();
    const attacker = this.actors.get(attackerId);
    const target = this.actors.get(targetId);
    attacker?.swing(nowMs);
    if (!target) return;
    target.struckMs = nowMs;

    let colour = '#ffffff';
    if (target.kind === 'Hero') colour = '#ff7566';
    else if (attacker === this.hero) colour = '#ffe45e';
    this.effects.blow(target, damage, colour, Math.sign(target.x - (attacker?.x ?? 0)));
  }
}
