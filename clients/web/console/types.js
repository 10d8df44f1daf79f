// The answers of docs/admin.md.

/**
 * @typedef {{ name: string, kind: string, part: string, service: boolean, args: unknown, reply: unknown }} AdminCall
 * @typedef {{ game: string, versions: string[], operator: string, scopes: string[], traces_url: string | null,
 *   calls: AdminCall[] }} World
 * @typedef {{ name: string, service: string, address: string, version: string | null, draining: boolean,
 *   shards: number, entities: number, load: number, players: number | null }} Pod
 * @typedef {(number | null)[]} Area
 * @typedef {{ name: string, service: string, owner: string, epoch: number, generation: number, entities: number,
 *   load: number, version: string, tables: string | null, space: string | null, area: Area | null,
 *   pinned: boolean }} Shard
 * @typedef {{ id: string, kind: string, x: number, z: number, player: boolean }} Mark
 * @typedef {{ shard: string, pod: string, area: Area | null, total: number, entities: Mark[] }} Survey
 * @typedef {{ pod: string, system: string | null, runs: number, seconds: number }} SystemTime
 * @typedef {{ account: string, playing: string, name: string, subject: string | null, address: string,
 *   region: string | null, gate: string, since: string, trace: string | null }} Player
 * @typedef {{ call: string | null, due: string | null, period: number | null }} Timer
 * @typedef {{ part: string, shard: string, pod: string, live: boolean, position: number[] | null,
 *   components: unknown, timers: Timer[] }} Part
 * @typedef {{ id: string, kind: string, parts: Part[] }} Entity
 * @typedef {{ target: string, reason: string, by: string, since: string, until: string | null }} Ban
 * @typedef {{ number: number, at: string, operator: string, action: string, request: unknown,
 *   outcome: string | null, trace: string | null }} AuditEntry
 * @typedef {{ name: string, scopes: string[], made: string }} Token
 * @typedef {{ online: { at: string, players: number }[], actives: { day: string, accounts: number }[],
 *   events: { day: string, name: string, count: number }[] }} Stats
 */

export {};
