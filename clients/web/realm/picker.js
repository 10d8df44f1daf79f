import { element, make, refill } from './dom.js';
import { inventory } from './items.js';

/** @import { Items } from './items.js' */

const GONE = 'gone';

/** A form's choice of one item from the bag, or of none. */
export class ItemPicker {
  #select;

  /** @param {string} id */
  constructor(id) {
    this.#select = element(id, HTMLSelectElement);
  }

  /** @returns {number | null | undefined} The item's key, null for none, or undefined if it has left the bag. */
  get chosen() {
    const { value } = this.#select;
    if (value === GONE) return undefined;
    return value === '' ? null : Number(value);
  }

  /** @param {Items} items */
  list(items) {
    const chosen = this.#select.value;
    const options = [
      new Option('Nothing', ''),
      ...inventory(items).map(({ key, name, within }) => new Option('\u2003'.repeat(within.length) + name, `${key}`)),
    ];
    // An item that was sent and came back has a new key, and the next try must not quietly go without it.
    const gone = !options.some(({ value }) => value === chosen);
    refill(this.#select.id, [...options, gone && make('option', { value: GONE, hidden: true }, 'Choose again')]);
    this.#select.value = gone ? GONE : chosen;
  }
}
