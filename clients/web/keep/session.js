import { remember, tokenOf } from './guests.js';
import { followStatus, toast } from './notices.js';
import { Scene } from './scene.js';
import { Client, Closed, Refusal } from './sdk/index.js';

/** One login. */
export class Session {
  client = new Client();
  /** @type {Scene | undefined} Present while the player is in the yard. */
  scene;

  /** @param {string} name */
  constructor(name) {
    this.name = name;
    followStatus(this.client);
    this.client.on('space', () => (this.scene = undefined));
    this.client.handle('Blocked', () => toast('There is no way through.'));
  }

  async start() {
    // The URL is relative to the page, so that a proxy may serve the game under any path.
    const url = new URL('ws', location.href);
    url.protocol = location.protocol === 'https:' ? 'wss:' : 'ws:';
    await this.client.connect(url, { name: this.name, guestToken: tokenOf(this.name) });
    remember(this.name, this.client.guestToken ?? '');
  }

  /** @param {number} nowMs */
  update(nowMs) {
    this.scene ??= Scene.enter(this.client);
    this.scene?.update(nowMs);
  }

  /**
   * Makes a call, and shows any failure.
   * @param {string} name
   * @param {Record<string, unknown>} [args]
   */
  async ask(name, args) {
    try {
      await this.client.call(name, args);
    } catch (error) {
      if (!(error instanceof Refusal || error instanceof Closed)) throw error;
      // The code `closed` means that this page closed the client, which the player need not be told.
      if (error.code === 'closed') return;

      if (error.outcome === 'unknown') toast('No answer came, but it may have happened. Check before you try again.');
      else toast(error.reason);
    }
  }
}
