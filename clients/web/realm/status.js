import { setText } from './dom.js';

/** @import { Client } from '../sdk/index.js' */

/** @param {string} text Empty to show nothing. */
const showStatus = (text) => setText('status', text);

/**
 * Says, over any screen, why the game keeps the player waiting.
 * @param {Client} client One that has not connected.
 */
export function followStatus(client) {
  client.on('queued', (position) => showStatus(`You are number ${position.toLocaleString('en')} in the queue`));
  client.on('interrupt', () => showStatus('Reconnecting…'));
  for (const event of /** @type {const} */ (['control', 'resume', 'close'])) client.on(event, () => showStatus(''));
}
