// This module has only types. They apply a game's own types, from `cellmesh codegen`, to the methods of `Client`.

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
 * The parameters of `call` and `send` after the name. `args` is optional if the call has no required argument.
 * @template Args
 * @template {unknown[]} [Rest=[]]
 * @typedef {{} extends Args ? [args?: Args, ...Rest] : [args: Args, ...Rest]} Arguments
 */

// Two kinds may show different fields of one component, whose type is then a union. `extends unknown` makes each of
// these types apply to every member of that union.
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
