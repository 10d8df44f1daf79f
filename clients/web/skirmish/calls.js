import { toast } from './notices.js';
import { Closed, Refusal } from './sdk/index.js';

/** @import { Client } from './sdk/index.js' */

/** @typedef {(name: string, args?: Record<string, unknown>) => Promise<boolean>} Ask */

/** The gate's WebSocket. The URL is relative to the page, so that a proxy may serve the game under any path. */
export function gateUrl() {
  const url = new URL('ws', location.href);
  url.protocol = location.protocol === 'https:' ? 'wss:' : 'ws:';
  return url;
}

/** @param {unknown} error Shown with its reason if it is the game's or the gate's, and thrown again if it is a bug. */
export function report(error) {
  if (!(error instanceof Refusal || error instanceof Closed)) throw error;
  // The code `closed` means that this page closed the client, which the player need not be told.
  if (error.code !== 'closed') toast(error.reason);
}

/** @param {unknown} error What a call was rejected with. */
function mayHaveRun(error) {
  return (error instanceof Refusal || error instanceof Closed) && error.outcome === 'unknown';
}

/**
 * Makes a call, shows any failure, and says whether it is known to be granted.
 * @param {Client} client
 * @param {string} name
 * @param {Record<string, unknown>} [args]
 */
export async function ask(client, name, args) {
  try {
    await client.call(name, args);
    return true;
  } catch (error) {
    if (mayHaveRun(error)) toast('No answer came, but it may have happened. Check before you try again.');
    else report(error);
    return false;
  }
}
