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

  /** The admin calls that the token's `call:` scopes allow. */
  get namedCalls() {
    const scopes = this.world.scopes.filter((scope) => scope.startsWith('call:'));
    return scopes.map((scope) => scope.slice('call:'.length));
  }

  /** @type {Api['post']} */
  change(path, body, headers) {
    return this.api.post(path, body, headers).finally(() => this.refresh());
  }

  /** A change that is no POST of JSON. @type {Api['send']} */
  send(path, options) {
    return this.api.send(path, options).finally(() => this.refresh());
  }

  /**
   * Says why buttons are disabled, since a tooltip reaches neither a keyboard nor a touch screen.
   * @param {string} scope @param {string} actions What the scope allows on this page.
   */
  scopeNote(scope, actions) {
    const text = ['This token lacks the scope ', html('code', {}, scope), `, so it cannot ${actions}.`];
    return html('p', { class: 'scope-note', hidden: this.may(scope) }, text);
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
