import { button, setText } from './dom.js';
import { REPEAT_MS } from './presses.js';

/** A button whose action may take a second press, after a pause. Between the presses it asks "Sure?". */
export class ConfirmButton {
  #button;
  #isArmed = false;
  /** The timer that ends the pause. */
  #pause = 0;

  /** @param {string} id */
  constructor(id) {
    this.#button = button(id);
    this.#button.onblur = () => this.disarm();
  }

  /** Takes a press, and says whether it is the one that confirms. */
  press() {
    if (this.#isArmed && !this.#button.ariaDisabled) {
      this.disarm();
      return true;
    }
    this.#arm();
    return false;
  }

  /** @param {string} label Shown unless the button waits for its second press. */
  show(label) {
    setText(this.#button.id, this.#isArmed ? 'Sure?' : label);
    this.#button.classList.toggle('armed', this.#isArmed);
  }

  disarm() {
    this.#isArmed = false;
    this.#button.ariaDisabled = null;
    clearTimeout(this.#pause);
  }

  #arm() {
    this.#isArmed = true;
    // `disabled` would take the focus away.
    this.#button.ariaDisabled = 'true';
    clearTimeout(this.#pause);
    this.#pause = setTimeout(() => (this.#button.ariaDisabled = null), REPEAT_MS);
  }
}
