import { handle, read } from './fields.js';
import { remember, tokenOf } from './guests.js';
import { followStatus, toast } from './notices.js';
import { Pilot } from './pilot.js';
import { Scene } from './scene.js';
import { Client, Closed, Refusal } from './sdk/index.js';

/** @import { Controls } from './controls.js' */

/** `PlayFree` is answered before the seat is found, so the player is given this long to arrive. */
const PLAY_FREE_RETRY_MS = 3000;
/** After a reload the player may be in an arena already, whose first frame can come later than the account's. */
const FIRST_FRAME_WAIT_MS = 250;

/** One login, through free play and any number of matches. */
export class Session {
  client = new Client();
  /** @type {Scene | undefined} Present while the player is in an arena. */
  scene;
  #isAskingForSeat = false;
  #askForSeatAtMs = 0;

  /** @param {string} name @param {Controls} controls */
  constructor(name, controls) {
    const { client } = this;
    this.name = name;
    this.pilot = new Pilot(client, controls);

    followStatus(client);
    client.on('refusal', (refusal) => toast(refusal.reason));
    client.on('space', (space) => {
      this.scene = undefined;
      if (space) this.#askForSeatAtMs = 0;
    });
    handle(client, 'Fired', (fired) => this.scene?.showShot(fired));
    handle(client, 'Exploded', (exploded) => this.scene?.showExplosion(exploded));
    handle(client, 'Killed', (killed) => this.scene?.showKill(killed));
  }

  async start() {
    // The URL is relative to the page, so that a proxy may serve the game under any path.
    const url = new URL('ws', location.href);
    url.protocol = location.protocol === 'https:' ? 'wss:' : 'ws:';
    await this.client.connect(url, { name: this.name, guestToken: tokenOf(this.name) });
    remember(this.name, this.client.guestToken ?? '');
    this.#askForSeatAtMs = performance.now() + FIRST_FRAME_WAIT_MS;
  }

  get room() {
    return read(this.client.account, 'Lobby', 'room');
  }

  get isInMatch() {
    return Boolean(this.room?.battlefield);
  }

  /** @param {number} nowMs */
  update(nowMs) {
    const isNowhere = !this.client.space && !this.isInMatch;
    if (isNowhere && this.client.connected) this.#askForSeat(nowMs);

    this.scene ??= Scene.enter(this.client);
    if (!this.scene) return;

    // The others move first: the server judges a shot by where they were drawn when its input was sent.
    this.scene.update(nowMs);
    this.pilot.update(this.scene);
  }

  /**
   * Makes a call, shows any failure, and says whether the call is known to be granted.
   * @param {string} name
   * @param {Record<string, unknown>} [args]
   */
  async ask(name, args) {
    try {
      await this.client.call(name, args);
      return true;
    } catch (error) {
      if (!(error instanceof Refusal || error instanceof Closed)) throw error;
      // The code `closed` means that this page closed the client, which the player need not be told.
      if (error.code === 'closed') return false;

      if (error.outcome === 'unknown') toast('No answer came, but it may have happened. Check before you try again.');
      else toast(error.reason);
      return false;
    }
  }

  /** @param {number} nowMs */
  async #askForSeat(nowMs) {
    if (this.#isAskingForSeat || nowMs < this.#askForSeatAtMs) return;

    this.#isAskingForSeat = true;
    this.#askForSeatAtMs = nowMs + PLAY_FREE_RETRY_MS;
    await this.ask('PlayFree');
    this.#isAskingForSeat = false;
  }
}
