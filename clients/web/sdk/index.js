export { Client } from './client.js';
export { Closed, Refusal } from './errors.js';

/** @typedef {import('./replicas.js').Replica} Replica */
/** @typedef {import('./interpolation.js').Position} Position */
/** @typedef {import('./messages.js').Space} Space */
