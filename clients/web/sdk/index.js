export { Client } from './client.js';
export { Closed, Refusal } from './errors.js';
export { Prediction } from './prediction.js';
export { Walker } from './walker.js';
export { Walls } from './walls.js';

/** @typedef {import('./edits.js').Change} Change */
/** @typedef {import('./walker.js').Circle} Circle */
/** @typedef {import('./client.js').ConnectOptions} ConnectOptions */
/** @typedef {import('./game.js').Game} Game */
/** @typedef {import('./errors.js').Outcome} Outcome */
/** @typedef {import('./interpolation.js').Position} Position */
/** @typedef {import('./replicas.js').Space} Space */
/** @typedef {import('./walker.js').Vector} Vector */
/**
 * @template {Game} [G=Game]
 * @typedef {import('./entity.js').Replica<G>} Replica
 */
