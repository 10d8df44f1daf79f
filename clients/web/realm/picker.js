import { element, make, refill } from './dom.js';
import { inventory } from './items.js';

/** @import { Items } from './items.js' */

/** A form's choice of one item from the bag, or of none. */
export class ItemPicker {
  #select;

  /** @param {string} id */
  constructor(id) {
    this.#select = element(id, HTMLSelectElement);
  }

  /** @returns {number | null} The item's key, or null for none. */
  get chosen() {
    const { value } = this.#select;
    return value === '' ? null : Number(value);
  }

  /** Whether the chosen item has left the bag. */
  get isGone() {
    return this.#select.selectedOptions[0]?.className === 'gone';
  }

  /** @param {Items} items @param {number | null} chosen */
  list(items, chosen = this.chosen) {
    const value = String(chosen ?? '');
    const options = [
      new Option('Nothing', ''),
      ...inventory(items).map(({ key, name, within }) => new Option('\u2003'.repeat(within.length) + name, `${key}`)),
    ];

    // A chosen item that has left the bag stays selected, so that the form is not silently sent without it. This
    // happens when an item is sent and comes back, because it then has a new key.
    if (!options.some((option) => option.value === value)) {
      options.push(make('option', { value, className: 'gone', hidden: true }, 'Not in bag'));
    }
    refill(this.#select.id, options);
    this.#select.value = value;
  }
}
