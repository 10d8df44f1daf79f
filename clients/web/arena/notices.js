// Generated from clients/web/skirmish/notices.js by `npm run generate` in clients/web. Do not edit.

import { button, element, setText, show } from './dom.js';

/** @import { Client } from './sdk/index.js' */

/** @param {string} text A reason from the server, which may be a fragment. */
export function asSentence(text) {
  return text.charAt(0).toUpperCase() + text.slice(1) + (/[.!?]$/.test(text) ? '' : '.');
}

/** @param {string} text Shown for a few seconds, over any screen. */
export function toast(text) {
  const target = element('toast', HTMLElement);
  target.textContent = asSentence(text);
  for (const animation of target.getAnimations()) animation.cancel();
  target.animate({ opacity: [0, 1, 1, 0], offset: [0, 0.03, 0.85, 1] }, 3500);
}

/** @param {string} text An operator's. It stays until the player has dismissed it. */
function showBroadcast(text) {
  show('broadcast', true);
  setText('broadcast-text', text);
  button('broadcast-close').onclick = () => show('broadcast', false);
}

/**
 * Says why the game keeps the player waiting, and what its operators announce.
 * @param {Client} client One that has not connected.
 */
export function followStatus(client) {
  client.on('queued', (position) => setText('status', `You are number ${position} in the queue`));
  client.on('notice', showBroadcast);
  client.on('interrupt', () => setText('status', 'Reconnecting…'));
  for (const event of /** @type {const} */ (['ready', 'resume', 'close'])) {
    client.on(event, () => setText('status', ''));
  }
}
