export { Client } from './client.js';
export { Closed, Refusal } from './errors.js';

/** @typedef {import('./edits.js').Change} Change */
/** @typedef {import('./client.js').ConnectOptions} ConnectOptions */
/** @typedef {import('./game.js').Game} Game */
/** @typedef {import('./errors.js').Outcome} Outcome */
/** @typedef {import('./interpolation.js').Position} Position */
/** @typedef {import('./replicas.js').Space} Space */
/**
 * @template {Game} [G=Game]
 * @typedef {import('./entity.js').Replica<G>} Replica
 */
