import { Actor } from './actor.js';
import { FIRE, OWN_COLOUR, RIVAL_COLOURS } from './colours.js';
import { Effects } from './effects.js';
import { read, readTuning } from './fields.js';
import { ahead, bearing } from './geometry.js';
import { Walker, Walls } from './sdk/index.js';

/** @import { Point, ServerCalls, Tuning } from './fields.js' */
/** @import { Client, Position, Replica } from './sdk/index.js' */

/** @typedef {{ victim: Actor, killer: Actor | undefined, atMs: number }} Kill The killer may have left. */

const KILLS_MAX = 5;
/** From a fighter's centre to the end of its barrel, in metres. */
const MUZZLE_DISTANCE = 0.85;
/** Interpolation never trails a walking fighter by this many metres. */
const SLIDE_DISTANCE = 2.5;

/** One arena as it is drawn: its fighters, its rockets, and what has just happened there. */
export class Scene {
  /** @type {Map<string, Actor>} */
  actors = new Map();
  /** @type {Position[]} */
  rockets = [];
  /** @type {(Point & { radius: number })[]} The other fighters, where the server last had them. */
  obstacles = [];
  /** @type {Kill[]} The latest, oldest first. */
  kills = [];
  effects = new Effects();
  #client;

  /** Gives nothing until the client has an arena's map and rules. @param {Client} client */
  static enter(client) {
    const { space } = client;
    const stage = space && client.entities.get(space.entity);
    const tuning = stage && readTuning(stage);
    if (!space || !tuning || !read(stage, 'Walls', 'width')) return undefined;
    return new Scene(client, stage, tuning, space.tickHz);
  }

  /** @param {Client} client @param {Replica} stage @param {Tuning} tuning @param {number} tickHz */
  constructor(client, stage, tuning, tickHz) {
    this.#client = client;
    /** The space's own entity. */
    this.stage = stage;
    this.tuning = tuning;
    this.tickSeconds = 1 / tickHz;
    this.walker = new Walker({ speed: tuning.speed, radius: tuning.radius });
    this.walls = Walls.of(client);

    const { width } = this.walls;
    const tileCount = 8 * (read(stage, 'Walls', 'walkable')?.length ?? 0);
    this.size = { width, depth: Math.floor(tileCount / width) };
  }

  get own() {
    return this.actors.get(this.#client.player?.id ?? '');
  }

  /** Those whom the player's shots can hit. */
  get foes() {
    const { own } = this;
    const isFoe = (/** @type {Actor} */ actor) => actor.team === undefined || actor.team !== own?.team;
    return [...this.actors.values()].filter((actor) => actor !== own && actor.radius > 0 && isFoe(actor));
  }

  /** @param {number} nowMs */
  update(nowMs) {
    const { entities } = this.#client;
    for (const id of this.actors.keys()) {
      if (!entities.has(id)) this.actors.delete(id);
    }

    this.rockets = [];
    this.obstacles = [];
    for (const entity of entities.values()) {
      const drawn = entity.positionAt(nowMs);
      if (!drawn) continue;

      if (entity.kind === 'Rocket') this.#updateRocket(entity, drawn);
      else if (read(entity, 'Fighter', 'hp') !== undefined) this.#updateFighter(entity, drawn, nowMs);
    }
  }

  /** @param {Actor} shooter @param {Point} to */
  showTracer(shooter, to) {
    const distance = Math.hypot(to.x - shooter.x, to.z - shooter.z);
    const muzzle = ahead(shooter, bearing(shooter, to), Math.min(MUZZLE_DISTANCE, distance));
    shooter.firedAtMs = performance.now();
    this.effects.flash(muzzle, 0.9, FIRE);
    this.effects.tracer(muzzle, to, shooter.colour);
    this.effects.sparks(to, 5, 0.7, FIRE);
  }

  /** The rocket itself is the server's, and appears a round trip later. @param {Actor} shooter */
  showLaunch(shooter) {
    const muzzle = ahead(shooter, shooter.facing, MUZZLE_DISTANCE);
    shooter.firedAtMs = performance.now();
    this.effects.flash(muzzle, 1.6, FIRE);
    this.effects.ring(muzzle, 0.1, 0.8, FIRE);
  }

  /** @param {ServerCalls['Fired']} fired */
  showShot(fired) {
    const shooter = this.actors.get(fired.shooter);
    const target = this.actors.get(fired.target ?? '');
    if (!shooter) return;

    if (shooter !== this.own) {
      // `fired.to` is where the shooter saw the target. On this screen the target has moved on since.
      this.showTracer(shooter, target ?? fired.to);
    } else if (target) {
      // The own tracer was drawn when the trigger was pulled.
      this.effects.hitMarker(target);
    }
  }

  /** @param {ServerCalls['Exploded']} exploded */
  showExplosion({ position, radius }) {
    this.effects.blast(position, radius);
    this.effects.sparks(position, 16, radius * 1.4, FIRE);
  }

  /** @param {ServerCalls['Killed']} killed */
  showKill(killed) {
    const victim = this.actors.get(killed.victim);
    if (!victim) return;

    const kill = { victim, killer: this.actors.get(killed.by), atMs: performance.now() };
    this.kills = [...this.kills, kill].slice(-KILLS_MAX);
    this.effects.wreck(victim, victim.colour);
    this.effects.ring(victim, 0.4, 1.6, victim.colour);
    this.effects.sparks(victim, 14, 2, victim.colour);
  }

  /** @param {Replica} entity @param {Position} drawn */
  #updateRocket(entity, drawn) {
    // A new rocket's pose does not face the way that it flies until it has moved.
    const velocity = read(entity, 'Projectile', 'velocity');
    if (velocity) this.rockets.push({ ...drawn, facing: Math.atan2(velocity.x, velocity.z) });
  }

  /** @param {Replica} entity @param {Position} drawn @param {number} nowMs */
  #updateFighter(entity, drawn, nowMs) {
    const actor = this.actors.get(entity.id) ?? this.#addActor(entity);
    const newest = entity.position ?? drawn;
    const hp = read(entity, 'Fighter', 'hp') ?? 0;
    if (hp < actor.hp) actor.hurtAtMs = nowMs;
    if (hp > actor.hp) {
      actor.deployedAtMs = nowMs;
      this.effects.ring(newest, 2, 0.5, actor.colour);
    }
    actor.hp = hp;
    if (actor === this.own) return;

    // Health is not interpolated, so a fighter who is deployed would be seen to slide there from where it fell.
    const isSliding = Math.hypot(newest.x - drawn.x, newest.z - drawn.z) > SLIDE_DISTANCE;
    const place = isSliding ? newest : drawn;
    actor.x = place.x;
    actor.z = place.z;
    actor.facing = place.facing;
    if (actor.radius > 0) this.obstacles.push({ x: newest.x, z: newest.z, radius: actor.radius });
  }

  /** @param {Replica} entity */
  #addActor(entity) {
    const taken = Array.from(this.actors.values(), (actor) => actor.freePlayColour);
    const unused = RIVAL_COLOURS.find((colour) => !taken.includes(colour)) ?? RIVAL_COLOURS[0];
    const actor = new Actor(entity, entity.id === this.#client.player?.id ? OWN_COLOUR : unused);
    this.actors.set(entity.id, actor);
    return actor;
  }
}
