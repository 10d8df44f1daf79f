import { Actor } from './actor.js';
import { ask } from './calls.js';
import { NEUTRAL, livery } from './colours.js';
import { Effects } from './effects.js';
import { distance, read } from './fields.js';

/** @import { Client, Replica } from './sdk/index.js' */
/** @import { Livery } from './colours.js' */
/** @import { Command, Point, Seat } from './fields.js' */
/** @import { Pilots } from './pilots.js' */

/** @typedef {Seat & { side: number, livery: Livery, isOwn: boolean, hasVoted: boolean }} BattleSeat */

const GOLDEN_ANGLE = 2.399963;

/** One match as its player sees it, with the selection and the orders. */
export class Battle {
  /** @type {Map<string, Actor>} */
  actors = new Map();
  /** @type {Set<string>} */
  selection = new Set();
  effects = new Effects();
  nowMs = 0;
  supply = 0;
  seconds = 0;
  /** @type {number | undefined} */
  winner;
  /** @type {'Move' | 'Advance' | undefined} The order that the next click gives. */
  aiming;

  /** @param {Client} client */
  static isInView(client) {
    return typeof read(client.player, 'Commander', 'seat') === 'number' && !!read(fieldOf(client), 'Battle', 'rows');
  }

  /** @param {Client} client One for which `isInView` holds. @param {Pilots} pilots */
  constructor(client, pilots) {
    const field = fieldOf(client);
    this.client = client;
    this.pilots = pilots;
    this.id = field?.id;
    this.rows = [...(read(field, 'Battle', 'rows') ?? [])];
    this.classes = [...(read(field, 'Battle', 'classes') ?? [])];
    this.seat = read(client.player, 'Commander', 'seat') ?? 0;
    this.side = read(client.player, 'Commander', 'side') ?? 0;
    this.reconnectSeconds = read(field, 'Battle', 'reconnect_seconds') ?? 0;
    this.seats = readSeats(field, this.seat);
  }

  /** Whether the player votes to surrender. */
  get hasVoted() {
    return this.seats[this.seat].hasVoted;
  }

  get army() {
    return [...this.actors.values()].filter(({ seat }) => seat === this.seat);
  }

  get selected() {
    return this.army.filter(({ id }) => this.selection.has(id));
  }

  /** The actors of the player's side, whose sight lifts the fog. */
  get friends() {
    return [...this.actors.values()].filter(({ side }) => side === this.side);
  }

  /** @param {Actor} actor */
  isFoe({ side }) {
    return side !== undefined && side !== this.side;
  }

  /**
   * After a reload the game still names the lost pilots, so the player's own units are looked up locally.
   * @param {Actor} actor
   */
  isPiloted({ id, seat, entity }) {
    return seat === this.seat ? !!this.pilots.of(id) : !!read(entity, 'Troop', 'pilot');
  }

  /** Drops all actors when the view is reset, so that they are not shown dying. */
  forget() {
    this.actors.clear();
  }

  /** @param {number} nowMs */
  update(nowMs) {
    const { client, actors } = this;
    this.nowMs = nowMs;
    const field = fieldOf(client);
    if (!field || !Battle.isInView(client)) return;
    this.supply = read(client.player, 'Commander', 'supply') ?? 0;
    this.seconds = read(field, 'Battle', 'seconds') ?? 0;
    this.winner = read(field, 'Battle', 'winner') ?? undefined;
    this.seats = readSeats(field, this.seat);

    for (const entity of client.entities.values()) {
      if (actors.get(entity.id)?.entity !== entity && read(entity, 'Body', 'radius')) this.#addActor(entity);
    }
    const blows = [...actors.values()].map((actor) => ({ actor, victim: actors.get(actor.update(nowMs) ?? '') }));
    for (const { actor, victim } of blows) {
      if (victim) this.effects.strike(actor, victim, nowMs);
    }
    const gone = [...actors.values()].filter(({ id }) => !client.entities.has(id));
    for (const { id } of gone) actors.delete(id);
    for (const actor of gone) {
      if (this.#hasDied(actor)) this.effects.death(actor, nowMs);
    }
    if (gone.length > 0) this.pilots.keepOnly((unit) => actors.has(unit));
  }

  /**
   * The body under the pointer. A figure stands up from its position, so its middle is to the north.
   * @param {Point} point
   */
  actorAt(point) {
    const gap = (/** @type {Actor} */ { x, z, radius, stats }) =>
      distance(point, { x, z: z - (stats ? 0.5 : 0) }) - radius;
    const near = [...this.actors.values()].filter((actor) => gap(actor) < (actor.stats ? 0.5 : 0.2));
    return near.sort((a, b) => gap(a) - gap(b)).at(0);
  }

  /** @param {Actor[]} units @param {boolean} [adding] */
  select(units, adding) {
    if (!adding) this.selection.clear();
    for (const { id } of units) this.selection.add(id);
  }

  /**
   * Attacks the foe at a point, or else goes there.
   * @param {'Move' | 'Advance'} manner
   * @param {Point} point
   */
  sendTo(manner, point) {
    if (this.selected.length === 0) return;
    const target = this.actorAt(point);
    if (target && this.isFoe(target)) {
      this.#order(() => ({ Attack: target.id }));
      this.effects.mark(target, true, this.nowMs);
      return;
    }
    this.#order((place) => {
      // The game spreads the units of one order along this spiral. Piloted units take the next places.
      const angle = place * GOLDEN_ANGLE;
      const metres = 0.68 * Math.sqrt(place);
      const goal = { x: point.x + Math.sin(angle) * metres, y: 0, z: point.z + Math.cos(angle) * metres };
      return manner === 'Move' ? { Move: goal } : { Advance: goal };
    });
    this.effects.mark(point, manner === 'Advance', this.nowMs);
  }

  guard() {
    this.#order(() => 'Guard');
  }

  /** @param {(place: number) => Command} commandFor */
  #order(commandFor) {
    const ids = this.selected.map(({ id }) => id);
    const units = ids.filter((id) => !this.pilots.of(id));
    if (units.length > 0) ask(this.client, 'Order', { units, command: commandFor(0) });
    let place = units.length;
    for (const id of ids) {
      const pilot = this.pilots.of(id);
      if (pilot) ask(pilot, 'Order', { units: [id], command: commandFor(place++) });
    }
  }

  /** @param {Replica} entity */
  #addActor(entity) {
    const seat = read(entity, 'Troop', 'seat');
    const side = read(entity, 'Body', 'side');
    const colours = this.seats[seat ?? -1]?.livery ?? (typeof side === 'number' ? livery(side) : NEUTRAL);
    const stats = this.classes.find((stats) => stats.class === read(entity, 'Troop', 'class'));
    this.actors.set(entity.id, new Actor(entity, colours, stats));
  }

  /**
   * The game does not say why a body left the view. A foe that was well within sight cannot have gone into the fog,
   * so it has died.
   * @param {Actor} actor
   */
  #hasDied(actor) {
    if (!actor.stats || !this.isFoe(actor)) return true;
    return this.friends.some((friend) => distance(friend, actor) < friend.sight - 1.5);
  }
}

/** @param {Replica | undefined} field @param {number} ownSeat @returns {BattleSeat[]} */
function readSeats(field, ownSeat) {
  const sides = read(field, 'Battle', 'sides') ?? [];
  const votes = read(field, 'Battle', 'votes') ?? [];
  return (read(field, 'Roster', 'seats') ?? []).map((seat, index) => {
    const side = sides[index];
    const rank = sides.slice(0, index).filter((other) => other === side).length;
    return { ...seat, side, livery: livery(side, rank), isOwn: index === ownSeat, hasVoted: votes.includes(index) };
  });
}

/** @param {Client} client */
const fieldOf = ({ space, entities }) => entities.get(space?.entity ?? '');
