export { Client } from './client.js';
export { Closed, Refusal } from './errors.js';

/** @typedef {import('./edits.js').Change} Change */
/** @typedef {import('./entity.js').Replica} Replica */
/** @typedef {import('./interpolation.js').Position} Position */
/** @typedef {import('./replicas.js').Space} Space */
