// Generated from clients/web/skirmish/lock.js by `npm run generate` in clients/web. Do not edit.

import { element, setText } from './dom.js';

/**
 * Runs one action of the lobby at a time. During an outage the SDK keeps a call and sends it later, so a player who
 * saw nothing happen and pressed again would otherwise have it run twice.
 * @template T
 * @param {() => Promise<T>} act
 * @returns {Promise<T | false>} What `act` gives, or false if another action is still waiting.
 */
export async function lockLobby(act) {
  const lobby = element('lobby', HTMLElement);
  if (lobby.classList.contains('busy')) return false;

  lobby.classList.add('busy');
  setText('lobby-wait', 'Waiting for the server…');
  try {
    return await act();
  } finally {
    lobby.classList.remove('busy');
    setText('lobby-wait', '');
  }
}
