import { html } from './dom.js';
import { Fleet } from './map/fleet.js';
import { UnsettledCalls } from './unsettled.js';

/** @import { Api } from './api.js' */
/** @import { World } from './types.js' */

/** What lasts from a sign-in to the sign-out. */
export class Session {
  fleet = new Fleet();
  /** Makes the open page read its data again. Each page replaces this function. */
  refresh = () => {};

  /** @param {Api} api @param {World} world */
  constructor(api, world) {
    this.api = api;
    this.world = world;
    this.unsettled = new UnsettledCalls(world.operator);
  }

  /** @param {string[]} scopes Any one will do. */
  may(...scopes) {
    return scopes.some((scope) => this.world.scopes.includes(scope));
  }

  /** @type {Api['post']} */
  change(path, body, headers) {
    return this.api.post(path, body, headers).finally(() => this.refresh());
  }

  /**
   * A button for a change, which is disabled if the token does not allow it.
   * @param {string} label @param {() => unknown} onclick @param {string[]} scopes
   */
  button(label, onclick, scopes = ['operate']) {
    const disabled = !this.may(...scopes);
    const title = disabled && `This needs a token with the scope ${scopes.join(' or ')}`;
    return html('button', { type: 'button', onclick, disabled, title }, label);
  }
}
