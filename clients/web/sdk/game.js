// Types alone: how a game's own types, from `cellmesh codegen`, reach the client's members.

/**
 * What all games have in common. It is also the type of a client that is given none.
 * @typedef {object} Game
 * @property {string} kinds
 * @property {Record<string, Record<string, unknown>>} components
 * @property {Record<string, { args: Record<string, unknown>, reply: unknown }>} calls
 * @property {Record<string, Record<string, unknown>>} serverCalls
 */

/**
 * The constant that `cellmesh codegen` writes beside a game's type. `types` exists only for the compiler to infer from.
 * @template {Game} G
 * @typedef {{ game: string, types?: G }} GeneratedGame
 */

/**
 * The arguments of a call, which may be left out if it needs none, and what follows them.
 * @template Args
 * @template {unknown[]} [Rest=[]]
 * @typedef {{} extends Args ? [args?: Args, ...Rest] : [args: Args, ...Rest]} Arguments
 */

// Two kinds may show different fields of one component, which is then a union.
/**
 * @template Component
 * @typedef {Component extends unknown ? keyof Component & string : never} FieldName
 */
/**
 * @template Component
 * @template Name
 * @typedef {Component extends unknown ? Component[Name & keyof Component] : never} FieldValue
 */

export {};
