// The answers of docs/admin.md.

/**
 * @typedef {{ name: string, kind: string, part: string, service: boolean, args: unknown, reply: unknown }} AdminCall
 * @typedef {{ game: string, versions: string[], operator: string, scopes: string[], traces_url: string | null,
 *   calls: AdminCall[], gift: unknown }} World
 * @typedef {{ name: string, service: string, address: string, version: string | null, draining: boolean,
 *   shards: number, entities: number, load: number, players: number | null }} Pod
 * @typedef {(number | null)[]} Area
 * @typedef {{ name: string, service: string, owner: string, epoch: number, generation: number, entities: number,
 *   load: number, version: string, tables: string | null, space: string | null, area: Area | null,
 *   pinned: boolean }} Shard
 * @typedef {{ id: string, kind: string, x: number, z: number, player: boolean }} Mark
 * @typedef {{ shard: string, pod: string, area: Area | null, total: number, entities: Mark[] }} Survey
 * @typedef {{ pod: string, system: string | null, runs: number, seconds: number }} SystemTime
 * @typedef {{ pod: string, call: string, runs: number, refusals: number, seconds: number }} CallTime
 * @typedef {{ account: string, online: boolean, names: string[], name: string, playing: string | null,
 *   subject: string | null, address: string | null, region: string | null, gate: string | null, since: string | null,
 *   trace: string | null }} Player
 * @typedef {{ id: string, kind: string, name: string | null }} OwnedEntity
 * @typedef {{ at: string, name: string, entity: string, fields: unknown }} GameEvent
 * @typedef {{ batch: string, at: string }} Redemption
 * @typedef {{ account: string, player: Player, entities: OwnedEntity[],
 *   identities: { issuer: string, subject: string }[], bans: { reason: string, since: string, until: string | null }[],
 *   events: GameEvent[], gifts: Redemption[], audit: AuditEntry[] }} PlayerDetails
 * @typedef {{ at: string, name: string, trace: string }} TracedCall
 * @typedef {{ name: string, reward: unknown, size: number, redeemed: number, per_code: number, per_player: number,
 *   made: string, expires: string | null }} GiftBatch
 * @typedef {Record<string, unknown>} TableRow
 * @typedef {{ name: string, total: number, rows: TableRow[] }} LiveTable
 * @typedef {{ digest: string | null, pushed: boolean, tables: LiveTable[] }} LiveTables
 * @typedef {{ table: string, added: TableRow[], removed: TableRow[],
 *   changed: { key: unknown, before: TableRow, after: TableRow }[],
 *   counts: { added: number, removed: number, changed: number }, reordered: boolean }} TableChange
 * @typedef {{ live: string, rows: string, changes: TableChange[] }} TablesPreview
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
