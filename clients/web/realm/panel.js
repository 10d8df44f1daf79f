/** @import { Session } from './session.js' */

/** A part of the page that shows some components, and is rebuilt only in a frame in which one of them has changed. */
export class Panel {
  /** @protected @type {Session | undefined} */
  session;
  /** @protected */
  stale = true;
  #components;

  /** @param {string[]} components */
  constructor(components) {
    this.#components = components;
  }

  /** @param {Session} session It must not have started yet, or the panel would miss its first events. */
  follow(session) {
    this.session = session;
    session.client.on('change', (_, { component }) => (this.stale ||= this.#components.includes(component)));
    session.client.on('ready', () => {
      this.stale = true;
      this.reset();
    });
  }

  update() {
    if (this.stale && this.session) this.render(this.session);
    this.stale = false;
  }

  /** Forgets what belonged to the last hero. */
  reset() {}

  /** @param {Session} session */
  render(session) {
    throw new Error(`${this.constructor.name} cannot show ${session.name}'s session: it has no render()`);
  }
}
