import { element } from './dom.js';

/** A row of buttons of which one is chosen. Each is known by its `value`. */
export class Tabs {
  chosen = '';
  #buttons;

  /** @param {string} id */
  constructor(id) {
    this.#buttons = [...element(id, HTMLElement).querySelectorAll('button')];
    for (const button of this.#buttons) button.addEventListener('click', () => this.choose(button.value));
    this.choose(this.#buttons[0].value);
  }

  /** @param {string} value */
  choose(value) {
    this.chosen = value;
    for (const button of this.#buttons) button.ariaPressed = String(button.value === value);
  }
}
