import { Battle } from './battle.js';
import { ask, gateUrl } from './calls.js';
import { read } from './fields.js';
import { remember, tokenOf } from './guests.js';
import { followStatus } from './notices.js';
import { Pilots } from './pilots.js';
import { Client } from './sdk/index.js';

/** One login, from the hub through any number of matches. */
export class Session {
  client = new Client();
  pilots = new Pilots(this.client);
  /** @type {Battle | undefined} */
  battle;

  /** @param {string} name */
  constructor(name) {
    this.name = name;
    followStatus(this.client);
    this.client.on('space', () => this.battle?.forget());
    this.client.on('close', () => this.pilots.closeAll());
  }

  async start() {
    await this.client.connect(gateUrl(), { name: this.name, guestToken: tokenOf(this.name) });
    remember(this.name, this.client.guestToken ?? '');
  }

  get room() {
    return read(this.client.account, 'Lobby', 'room');
  }

  get screen() {
    if (this.battle) return 'battle';
    if (this.room === undefined) return 'waiting';
    return this.room ? 'room' : 'hub';
  }

  /** Starts and ends the battle. The room says when one is over, since a resume also empties the view briefly. */
  update() {
    const { client, room } = this;
    const arrived = Battle.isInView(client);
    const isInLobby = room === null || (room !== undefined && !room.battlefield);
    const isOtherBattle = arrived && this.battle?.id !== client.space?.entity;
    if (isInLobby || isOtherBattle) {
      this.battle = undefined;
      this.pilots.closeAll();
    }
    if (room?.battlefield && arrived) this.battle ??= new Battle(client, this.pilots);
  }

  /** @param {string} name @param {Record<string, unknown>} [args] */
  ask(name, args) {
    return ask(this.client, name, args);
  }

  async playComputer() {
    // The player and the computer queue as a full party, so that no other player takes the other seat.
    if (!(await this.ask('FormParty'))) return;
    if (!(await this.ask('AddComputer'))) return;
    await this.ask('QuickMatch', { capacity: 2 });
  }
}
