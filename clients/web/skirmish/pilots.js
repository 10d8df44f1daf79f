import { gateUrl, report } from './calls.js';
import { read } from './fields.js';
import { Client } from './sdk/index.js';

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

  /** @param {string} unit It has a connection from the moment that one is asked for. */
  has(unit) {
    return this.#clients.has(unit);
  }

  /**
   * The unit's own connection, if the game takes the unit's orders from it now. Otherwise they go through the owner.
   * @param {string} unit
   */
  of(unit) {
    const pilot = this.#clients.get(unit);
    if (!pilot?.connected) return undefined;

    const commandsUnit = read(pilot.player, 'Commander', 'unit') === unit;
    const isUnitsPilot = read(this.#owner.entities.get(unit), 'Troop', 'pilot') === pilot.account?.id;
    return commandsUnit && isUnitsPilot ? pilot : undefined;
  }

  /** @param {string} unit */
  async give(unit) {
    if (this.has(unit)) return;

    const pilot = new Client();
    this.#clients.set(unit, pilot);
    pilot.on('close', () => {
      if (this.#clients.get(unit) === pilot) this.#clients.delete(unit);
    });

    try {
      await pilot.connect(gateUrl());
      await pilot.call('Volunteer', { owner: this.#owner.account?.id });
      await this.#owner.call('GiveConnection', { unit, pilot: pilot.account?.id });
    } catch (error) {
      pilot.close();
      report(error);
    }
  }

  closeAll() {
    this.keepOnly(() => false);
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
