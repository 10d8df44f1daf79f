import { element, setText } from './dom.js';

/** @import { Client } from './sdk/index.js' */

/** @param {string} text Empty to show nothing. */
const showStatus = (text) => setText('status', text);

/** @param {string} text An operator's notice. It stays until the player has dismissed it. */
function showBroadcast(text) {
  const banner = element('broadcast', HTMLElement);
  banner.hidden = false;
  setText('broadcast-text', text);
  element('broadcast-close', HTMLButtonElement).onclick = () => (banner.hidden = true);
}

/** @param {string} text A warning that a call may or may not have run. It stays until it is dismissed. */
export function showDoubt(text) {
  element('doubt', HTMLElement).hidden = false;
  setText('doubt-text', text);
  element('doubt-close', HTMLButtonElement).onclick = hideDoubt;
}

export function hideDoubt() {
  element('doubt', HTMLElement).hidden = true;
}

/**
 * Says, over any screen, why the game keeps the player waiting, and what its operators announce.
 * @param {Client} client It must not have connected yet, or its place in the queue would be missed.
 */
export function followStatus(client) {
  client.on('queued', (position) => showStatus(`You are number ${position.toLocaleString('en')} in the queue`));
  client.on('notice', showBroadcast);
  client.on('interrupt', () => showStatus('Reconnecting…'));
  for (const event of /** @type {const} */ (['ready', 'resume', 'close'])) client.on(event, () => showStatus(''));
}
