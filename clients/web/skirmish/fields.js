// The types of the game's synced fields, which the SDK only knows as `unknown`.

/** @import { Replica } from './sdk/index.js' */

/**
 * @typedef {{ x: number, z: number }} Point In metres from the north-west corner.
 * @typedef {{ player: string | null, nickname: string }} Participant A computer has no `player`.
 * @typedef {Participant & { ready: boolean, team: number | null }} Member
 * @typedef {Participant & { has_left: boolean, dropped_at: number | null }} Seat `dropped_at` is in microseconds.
 * @typedef {{ name: string, host: string, players: number, capacity: number, playing: boolean }} Listing
 * @typedef {'Guard' | { Move: Point } | { Advance: Point } | { Attack: string }} Command
 */
/**
 * @typedef {object} Room
 * @property {string} name
 * @property {'Listed' | 'Party' | 'Quick'} entry
 * @property {number} capacity
 * @property {Member[]} members
 * @property {unknown} battlefield Null until the match starts.
 */
/**
 * @typedef {object} Stats Ranges are from edge to edge.
 * @property {string} class
 * @property {number} cost
 * @property {number} hp
 * @property {number} damage
 * @property {number} attack_range
 * @property {number} chase_range
 */
/**
 * @typedef {object} Components
 * @property {{ nickname: string, room: Room | null, page: number }} Lobby
 * @property {{ played: number, won: number, last: { room: string, won: boolean, winners: string[] } | null }} Record
 * @property {{ page: number, pages: number, rooms: Record<string, Listing> }} RoomList
 * @property {{ seats: Seat[] }} Roster
 * @property {{ rows: string[], classes: Stats[], sides: number[], seconds: number, winner: number | null,
 *   votes: number[], reconnect_seconds: number }} Battle
 * @property {{ side: number | null, seat: number | null, unit: string | null, supply: number }} Commander
 * @property {{ side: number | null, radius: number, hp: number, hp_max: number, sight: number }} Body
 * @property {{ class: string, seat: number, victim: string | null, strikes: number, command: Command,
 *   pilot: string | null }} Troop
 * @property {{ waypoints: Point[] }} Route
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

/** @param {Point} a @param {Point} b */
export const distance = (a, b) => Math.hypot(a.x - b.x, a.z - b.z);
