// Plaza as a Colyseus room: the same game as games/plaza.
import { Room } from '@colyseus/core';
import { schema, StateView, t } from '@colyseus/schema';
import { Grid } from './grid.js';
import { advance, SPEED, UNITS_MAX, UNITS_PER_METRE, WALK_TO, WAYPOINT_BYTES } from './protocol.js';

/** @import { Client } from '@colyseus/core' */
/** @import { Point } from './protocol.js' */

const TICK_MS = 50;
const STEP = (SPEED * TICK_MS) / 1000;
const ENTER_RADIUS = 50 * UNITS_PER_METRE;
const LEAVE_RADIUS = 1.1 * ENTER_RADIUS;
/** Two players part by at most two steps a tick, so the grid still finds them in the tick that they lose sight. */
const CELL_SIDE = LEAVE_RADIUS + 3 * STEP;

const Player = schema({ x: t.uint16(), z: t.uint16(), name: t.string(), health: t.uint8() }, 'Player');
export const State = schema({ players: t.map(Player).view() }, 'State');

/**
 * What only the server knows of a player. Its position is unrounded, and cheaper to read than a schema's field.
 * @typedef {Point & { waypoint: Point, player: InstanceType<typeof Player>, view: StateView }} Walker
 */

/** @param {number} units */
const isInSquare = (units) => Number.isInteger(units) && units >= 0 && units <= UNITS_MAX;

/**
 * Sight is mutual, so one test serves both views.
 * @param {Walker} a @param {Walker} b @param {number} distanceSquared
 */
function updateSight(a, b, distanceSquared) {
  if (distanceSquared <= ENTER_RADIUS ** 2) {
    if (a.view.has(b.player)) return;
    a.view.add(b.player);
    b.view.add(a.player);
  } else if (distanceSquared > LEAVE_RADIUS ** 2 && a.view.has(b.player)) {
    a.view.remove(b.player);
    b.view.remove(a.player);
  }
}

export class Plaza extends Room {
  state = new State();
  autoDispose = false;
  /** @type {Map<string, Walker>} */
  #walkers = new Map();
  /** @type {Grid<Walker>} */
  #grid = new Grid(CELL_SIDE);

  onCreate() {
    this.onMessageBytes(WALK_TO, (/** @type {Client} */ client, /** @type {Uint8Array} */ bytes) => {
      const walker = this.#walkers.get(client.sessionId);
      if (!walker || bytes.length !== WAYPOINT_BYTES) return;
      walker.waypoint.x = bytes[0] | (bytes[1] << 8);
      walker.waypoint.z = bytes[2] | (bytes[3] << 8);
    });
    this.setTimestep(() => this.#tick(), TICK_MS);
    // Each tick sends its own patch, where a second timer would drift against the first.
    this.patchRate = null;
  }

  /** @param {Client} client @param {Point & { name: string }} options */
  onJoin(client, { name, x, z }) {
    if (typeof name !== 'string' || !isInSquare(x) || !isInSquare(z)) {
      throw new Error('A player needs a name, and a start in the square.');
    }
    const player = new Player({ x, z, name, health: 100 });
    this.state.players.set(client.sessionId, player);
    const view = (client.view = new StateView());
    view.add(player);
    this.#walkers.set(client.sessionId, { x, z, waypoint: { x, z }, player, view });
  }

  /** @param {Client} client */
  onLeave(client) {
    if (this.#walkers.delete(client.sessionId)) this.state.players.delete(client.sessionId);
  }

  #tick() {
    for (const walker of this.#walkers.values()) {
      advance(walker, walker.waypoint, STEP);
      walker.player.x = Math.round(walker.x);
      walker.player.z = Math.round(walker.z);
    }
    this.#grid.forEachPair(this.#walkers.values(), updateSight);
    this.broadcastPatch();
  }
}
