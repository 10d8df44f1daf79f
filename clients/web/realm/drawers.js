import { element } from './dom.js';

/** Each opens by its button, or by its first letter. */
const NAMES = ['bag', 'guild', 'mail', 'trade', 'auction', 'fame', 'rewards'];

/** The panels that the toolbar opens, one at a time. */
export class Drawers {
  /** @type {string | undefined} */
  #open;

  constructor() {
    for (const name of NAMES) {
      element(`open-${name}`, HTMLElement).addEventListener('click', () => this.#toggle(name));
      const close = element(name, HTMLElement).querySelector('.close');
      close?.addEventListener('click', () => this.show(undefined));
    }
    addEventListener('keydown', (event) => this.#press(event));
    this.show(undefined);
  }

  /** @param {string | undefined} open */
  show(open) {
    this.#open = open;
    for (const name of NAMES) {
      element(name, HTMLElement).hidden = name !== open;
      element(`open-${name}`, HTMLElement).ariaExpanded = String(name === open);
    }
  }

  /** @param {string} name */
  #toggle(name) {
    this.show(name === this.#open ? undefined : name);
  }

  /** @param {KeyboardEvent} event */
  #press({ key, target, ctrlKey, metaKey, altKey, repeat }) {
    if (element('hud', HTMLElement).hidden || ctrlKey || metaKey || altKey || repeat) return;
    if (key === 'Escape') this.show(undefined);
    const typing = target instanceof Element && target.matches('input, select, textarea');
    const name = !typing && NAMES.find(([letter]) => letter === key.toLowerCase());
    if (name) this.#toggle(name);
  }
}
