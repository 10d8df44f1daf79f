// The types of the game's synced fields and of the server's calls, which the SDK only knows as `unknown`.

/** @import { Client, Replica } from './sdk/index.js' */

/**
 * @typedef {{ x: number, z: number }} Point In metres from the north-west corner.
 * @typedef {{ x: number, z: number, aim: number, rifle: boolean, rocket: boolean, shot: number }} Input `Controls`.
 * @typedef {{ skill: number, matches: number }} Rating
 * @typedef {{ won: boolean, winners: string[], rating_change: { mode: string, skill: number } | null }} LastMatch
 */
/**
 * @typedef {object} Room
 * @property {string} name A party's code.
 * @property {'Party' | 'Ranked'} entry
 * @property {{ player: string, nickname: string }[]} members The first is the host.
 * @property {unknown} battlefield Null until the match starts.
 * @property {{ mode: string, since: number } | null} ranked Set in the queue and in a match.
 */
/**
 * @typedef {object} Components A `Time`, such as `ends_at`, is in microseconds since the Unix epoch.
 * @property {{ nickname: string, room: Room | null }} Lobby
 * @property {{ played: number, last: LastMatch | null }} Record
 * @property {{ ratings: Record<string, Rating | undefined> }} Ranking
 * @property {{ name: string, team: number | null, hp: number, kills: number, deaths: number }} Fighter
 * @property {{ radius: number }} Body
 * @property {{ velocity: Point }} Projectile
 * @property {{ kills: number[], goal: number, ends_at: number }} Score
 * @property {{ width: number, walkable: Uint8Array }} Walls
 * @property {{ speed: number, radius: number, hp_max: number, range: number, rifle_reload_ticks: number,
 *   rocket_reload_ticks: number }} Tuning
 */
/**
 * @typedef {object} ServerCalls
 * @property {{ shooter: string, shot: number, from: Point, to: Point, target: string | null }} Fired
 * @property {{ position: Point, radius: number }} Exploded
 * @property {{ victim: string, by: string }} Killed
 */

/**
 * @template {keyof Components} Component
 * @template {keyof Components[Component] & string} Field
 * @param {Replica | undefined} entity
 * @param {Component} component
 * @param {Field} field
 */
export function read(entity, component, field) {
  return /** @type {Components[Component][Field] | undefined} */ (entity?.get(component, field));
}

/**
 * @template {keyof ServerCalls} Name
 * @param {Client} client
 * @param {Name} name
 * @param {(args: ServerCalls[Name]) => void} handler
 */
export function handle(client, name, handler) {
  client.handle(name, (args) => handler(/** @type {ServerCalls[Name]} */ (args)));
}

/** @typedef {NonNullable<ReturnType<typeof readTuning>>} Tuning */

/** @param {Replica} stage The space's own entity. Its numbers are all 0 for a moment after the arena has opened. */
export function readTuning(stage) {
  const speed = read(stage, 'Tuning', 'speed');
  if (!speed) return undefined;
  return {
    speed,
    radius: read(stage, 'Tuning', 'radius') ?? 0,
    hpMax: read(stage, 'Tuning', 'hp_max') ?? 0,
    range: read(stage, 'Tuning', 'range') ?? 0,
    rifleReloadTicks: read(stage, 'Tuning', 'rifle_reload_ticks') ?? 0,
    rocketReloadTicks: read(stage, 'Tuning', 'rocket_reload_ticks') ?? 0,
  };
}
