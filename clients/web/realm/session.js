import { Client, Closed, Refusal } from '../sdk/index.js';
import { asSentence } from './dom.js';
import { remember, tokenOf } from './guests.js';
import { Scene } from './scene.js';

/** What a click on each kind does: the call, and its argument that names the entity. */
const ACTIONS = new Map([
  ['Monster', ['Attack', 'target']],
  ['Loot', ['PickUp', 'loot']],
  ['Portal', ['UsePortal', 'portal']],
]);

/** One hero's time in the game, from login until the connection closes. */
export class Session {
  client = new Client();
  scene = new Scene(this.client);
  #notify;

  /** @param {string} name @param {(text: string) => void} notify */
  constructor(name, notify) {
    this.name = name;
    this.#notify = notify;
    this.client.handle('Fell', () => notify('You fell, and woke at the heart of the zone.'));
    this.client.handle('NoPath', () => notify('There is no way there.'));
  }

  async start() {
    const url = new URL('ws', location.href);
    url.protocol = location.protocol === 'https:' ? 'wss:' : 'ws:';
    try {
      await this.client.connect(url, { name: this.name, guestToken: tokenOf(this.name) });
    } finally {
      // A login that fails after the welcome has made a hero all the same.
      if (this.client.guestToken) remember(this.name, this.client.guestToken);
    }
  }

  /** @param {{ x: number, z: number }} point Where the player clicked. */
  async act(point) {
    const { scene, client } = this;
    if (!scene.terrain) return;
    const actor = scene.actorAt(point);
    const action = actor && ACTIONS.get(actor.kind);
    try {
      if (action) {
        await client.call(action[0], { [action[1]]: actor.replica.id });
      } else {
        scene.effects.marker(point, scene.terrain.isOpen(point.x, point.z) ? '#ffffff' : '#ff5d52');
        await client.call('WalkTo', point);
      }
    } catch (error) {
      if (error instanceof Refusal) this.#notify(asSentence(error.reason));
      else if (!(error instanceof Closed)) throw error;
    }
  }
}
