import { Client } from '../sdk/index.js';
import { gateUrl, report } from './calls.js';
import { read } from './fields.js';

/** The connections that this page has given to units. Each is a guest with no name. */
export class Pilots {
  /** @type {Map<string, Client>} By unit. */
  #clients = new Map();
  #owner;

  /** @param {Client} owner */
  constructor(owner) {
    this.#owner = owner;
  }

  get size() {
    return this.#clients.size;
  }

  /** @param {string} unit Counts from the moment that its connection is asked for. */
  has(unit) {
    return this.#clients.has(unit);
  }

  /**
   * A unit's connection, while the game would take its orders from there. Otherwise the owner's still serves.
   * @param {string} unit
   */
  of(unit) {
    const pilot = this.#clients.get(unit);
    const aboard = pilot?.connected && read(pilot.player, 'Commander', 'unit') === unit;
    return aboard && read(this.#owner.entities.get(unit), 'Troop', 'pilot') === pilot.account?.id ? pilot : undefined;
  }

  /** @param {string} unit */
  async give(unit) {
    if (this.has(unit)) return;
    const pilot = new Client();
    this.#clients.set(unit, pilot);
    pilot.on('close', () => this.#clients.get(unit) === pilot && this.#clients.delete(unit));
    try {
      await pilot.connect(gateUrl());
      await pilot.call('Volunteer', { owner: this.#owner.account?.id });
      await this.#owner.call('GiveConnection', { unit, pilot: pilot.account?.id });
    } catch (error) {
      pilot.close();
      report(error);
    }
  }

  /** @param {(unit: string) => boolean} isWanted */
  keepOnly(isWanted) {
    for (const [unit, pilot] of this.#clients) {
      if (isWanted(unit)) continue;
      this.#clients.delete(unit);
      pilot.close();
    }
  }
}
