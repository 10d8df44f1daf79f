import { Client, Closed, Refusal } from './sdk/index.js';
import { asSentence } from './dom.js';
import { remember, tokenOf } from './guests.js';
import { Scene } from './scene.js';
import { showDoubt } from './status.js';

/** What a click on each kind does: the call, and its argument that names the entity. */
const ACTIONS = new Map([
  ['Monster', { call: 'Attack', argument: 'target' }],
  ['Loot', { call: 'PickUp', argument: 'loot' }],
  ['Portal', { call: 'UsePortal', argument: 'portal' }],
  ['Stairs', { call: 'UsePortal', argument: 'portal' }],
  ['Waystone', { call: 'UsePortal', argument: 'portal' }],
]);

/** The player can see whether these calls ran, so a lost answer to one needs no warning. */
const VISIBLE_OUTCOME_CALLS = new Set(['WalkTo', 'Attack', 'PickUp', 'UsePortal', 'Play', 'Retire']);

/** One account's time in the game, from login until the client closes. */
export class Session {
  client = new Client();
  scene = new Scene(this.client);
  #arrived = false;

  /** @param {string} name The key of the stored guest token. @param {(text: string) => void} notify */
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

  /** The server's time, in microseconds like a `Time`. The player's own clock may be wrong. */
  get now() {
    return (this.client.serverTimeMs ?? Date.now()) * 1000;
  }

  /** Identifies the hero in play. A hero's id alone passes to whoever takes its name next. */
  get heroKey() {
    return `${this.client.account?.id}.${this.client.player?.id}`;
  }

  /**
   * Makes a call, and returns its failure rather than throwing it. During an outage the SDK keeps the call, and it may
   * run long afterwards.
   * @param {string} name
   * @param {Record<string, unknown>} args
   * @returns {Promise<{ reply?: unknown, failure?: Refusal | Closed }>}
   */
  async attempt(name, args) {
    try {
      return { reply: await this.client.call(name, args) };
    } catch (error) {
      if (error instanceof Refusal || error instanceof Closed) return { failure: error };
      throw error;
    }
  }

  /**
   * Makes a call, and tells the player if it is refused or its outcome is unknown.
   * @param {string} name
   * @param {Record<string, unknown>} [args]
   * @param {(reason: string) => void} [showError]
   * @returns {Promise<boolean>} Whether it is known to be done.
   */
  async ask(name, args = {}, showError = this.notify) {
    const { failure } = await this.attempt(name, args);
    if (failure) this.report(name, failure, showError);
    return !failure;
  }

  /**
   * Tells the player that a call was refused, or that its outcome is unknown.
   * @param {string} name
   * @param {Refusal | Closed} failure
   * @param {(reason: string) => void} [showError]
   */
  report(name, failure, showError = this.notify) {
    if (failure.outcome === 'unknown') {
      if (!VISIBLE_OUTCOME_CALLS.has(name))
        showDoubt('No answer came, but it may have happened. Check before you try again.');
    } else if (failure instanceof Refusal && failure.code !== 'not_in_control') {
      // A closed session and a handover get no notice, because the whole screen changes for those.
      showError(asSentence(failure.reason));
    }
  }

  /** @param {{ x: number, z: number }} point Where the player clicked. */
  act(point) {
    const { scene } = this;
    if (!scene.terrain) return;

    const actor = scene.actorAt(point);
    const action = actor && ACTIONS.get(actor.kind);
    if (action) {
      this.ask(action.call, { [action.argument]: actor.replica.id });
    } else {
      scene.effects.marker(point, scene.terrain.isOpen(point.x, point.z) ? '#ffffff' : '#ff5d52');
      this.ask('WalkTo', point);
    }
  }
}
