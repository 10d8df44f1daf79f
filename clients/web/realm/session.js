import { Client, Closed, Refusal } from '../sdk/index.js';
import { asSentence } from './dom.js';
import { remember, tokenOf } from './guests.js';
import { Scene } from './scene.js';
import { showDoubt } from './status.js';

/** What a click on each kind does: the call, and its argument that names the entity. */
const ACTIONS = new Map([
  ['Monster', ['Attack', 'target']],
  ['Loot', ['PickUp', 'loot']],
  ['Portal', ['UsePortal', 'portal']],
  ['Stairs', ['UsePortal', 'portal']],
  ['Waystone', ['UsePortal', 'portal']],
]);

/** The world or the screen shows what became of these calls, so an answer that is lost needs no words. */
const SELF_EVIDENT = new Set(['WalkTo', 'Attack', 'PickUp', 'UsePortal', 'Play', 'Retire']);

/** One account's time in the game, from login until the client closes. */
export class Session {
  client = new Client();
  scene = new Scene(this.client);
  #arrived = false;

  /** @param {string} name Known to this browser alone. @param {(text: string) => void} notify */
  constructor(name, notify) {
    this.name = name;
    this.notify = notify;
    this.client.on('ready', () => (this.#arrived = false));
    this.client.on('space', (space) => (this.#arrived ||= space !== undefined));
    this.client.handle('Fell', () => notify('You fell, and woke at the heart of the zone.'));
    this.client.handle('NoPath', () => notify('There is no way there.'));
    this.client.handle('BagFull', () => notify('Your bag is full, so the item stays on the ground.'));
    this.client.handle('Barred', ({ reason }) => notify(asSentence(String(reason))));
  }

  /** @returns {'roster' | 'waiting' | 'hud'} The element to show. A hero between two spaces keeps the last picture. */
  get screen() {
    const { account, player } = this.client;
    if (player === account) return account?.get('Roster', 'playing') ? 'waiting' : 'roster';
    return player && this.#arrived ? 'hud' : 'waiting';
  }

  async start() {
    const url = new URL('ws', location.href);
    url.protocol = location.protocol === 'https:' ? 'wss:' : 'ws:';
    try {
      // With no name in the login, the game waits for a hero to be chosen.
      await this.client.connect(url, { guestToken: tokenOf(this.name) });
    } finally {
      // A login that fails after the welcome has made an account all the same.
      if (this.client.guestToken) remember(this.name, this.client.guestToken);
    }
  }

  /**
   * Makes a call. It sets no timeout: during an outage the SDK keeps the call, and it may run long afterwards.
   * @param {string} name
   * @param {Record<string, unknown>} args
   * @returns {Promise<Refusal | Closed | undefined>} Why it failed, or nothing if it was done.
   */
  async attempt(name, args) {
    try {
      await this.client.call(name, args);
      return undefined;
    } catch (error) {
      if (error instanceof Refusal || error instanceof Closed) return error;
      throw error;
    }
  }

  /**
   * Makes a call, and tells the player if it is refused or its outcome is unknown.
   * @param {string} name
   * @param {Record<string, unknown>} [args]
   * @param {(reason: string) => void} [complain]
   * @returns {Promise<boolean>} Whether it is known to be done.
   */
  async ask(name, args = {}, complain = this.notify) {
    const failure = await this.attempt(name, args);
    if (!failure) return true;

    if (failure.outcome === 'unknown') {
      if (!SELF_EVIDENT.has(name)) showDoubt('No answer came, but it may have happened. Check before you try again.');
    } else if (failure instanceof Refusal && failure.code !== 'not_in_control') {
      // For a close or a handover the screen itself changes, and says more than a notice would.
      complain(asSentence(failure.reason));
    }
    return false;
  }

  /** @param {{ x: number, z: number }} point Where the player clicked. */
  act(point) {
    const { scene } = this;
    if (!scene.terrain) return;
    const actor = scene.actorAt(point);
    const action = actor && ACTIONS.get(actor.kind);
    if (action) {
      this.ask(action[0], { [action[1]]: actor.replica.id });
    } else {
      scene.effects.marker(point, scene.terrain.isOpen(point.x, point.z) ? '#ffffff' : '#ff5d52');
      this.ask('WalkTo', point);
    }
  }
}
