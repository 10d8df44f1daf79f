import { element, make, refill, setText } from './dom.js';
import { BAG_ITEMS_MAX, SLOTS, inventory, isWearable, titleOf } from './items.js';
import { Panel } from './panel.js';
import { iconOf } from './pictures.js';
import { waryButton } from './wary.js';

/** @import { Entry, Items, Outfit, Slot } from './items.js' */
/** @import { Session } from './session.js' */

/** What the hero wears and carries. An item is moved by dragging it, or from the list that choosing it brings up. */
export class Bag extends Panel {
  /** @type {number | undefined} */
  #chosen;
  /** @type {number | undefined} */
  #dragged;

  constructor() {
    super(['Bag', 'Equipment']);
    this.#acceptDrops(element('items', HTMLElement), (item) => this.#stow(item, null));
    this.#acceptDrops(element('worn', HTMLElement), (item) => this.session?.ask('Equip', { item }));
  }

  reset() {
    this.#chosen = undefined;
  }

  /** @param {Session} session */
  render({ client: { player } }) {
    const entries = inventory(/** @type {Items} */ (player?.get('Bag', 'items') ?? {}));
    const worn = /** @type {Outfit} */ (player?.get('Equipment', 'worn') ?? {});
    const chosen = entries.find(({ key }) => key === this.#chosen);
    setText('bag-count', `${entries.length} / ${BAG_ITEMS_MAX}`);
    refill(
      'worn',
      SLOTS.map((slot) => this.#slot(slot, worn)),
    );
    refill('items', this.#contents(entries, undefined));
    refill(
      'chosen',
      chosen ? this.#actions(chosen, entries) : [make('small', {}, 'Choose an item to use or move it.')],
    );
  }

  /** @param {Slot} slot @param {Outfit} worn */
  #slot(slot, { [slot]: gear }) {
    if (!gear) return make('div', { id: `slot-${slot}`, className: 'slot' }, make('small', {}, slot));
    const onclick = () => this.session?.ask('Unequip', { slot });
    const properties = { id: `slot-${slot}`, className: 'slot', title: 'Take off', onclick };
    return make('button', properties, iconOf(gear), make('small', {}, titleOf(gear)));
  }

  /** @param {Entry[]} entries @param {number | undefined} pouch @returns {HTMLElement[]} */
  #contents(entries, pouch) {
    const inside = entries.filter(({ within }) => within.at(-1) === pouch);
    const loose = inside.filter(({ item }) => item.sort !== 'Pouch').map((entry) => this.#tile(entry));
    const pouches = inside.filter(({ item }) => item.sort === 'Pouch');
    return [...loose, ...pouches.map((entry) => this.#pouch(entry, entries))];
  }

  /** @param {Entry} entry @param {Entry[]} entries */
  #pouch(entry, entries) {
    const properties = { className: 'pouch', role: 'group', ariaLabel: entry.name };
    const box = make('div', properties, this.#tile(entry), ...this.#contents(entries, entry.key));
    this.#acceptDrops(box, (item) => {
      if (item !== entry.key) this.#stow(item, entry.key);
    });
    return box;
  }

  /** @param {Entry} entry */
  #tile({ key, item, name }) {
    const tile = make(
      'button',
      { id: `item-${key}`, className: 'tile', title: name, ariaLabel: name, draggable: true },
      iconOf(item),
      make('small', {}, name.slice(item.sort.length + 1)),
    );
    tile.ariaPressed = String(key === this.#chosen);
    tile.onclick = () => {
      this.#chosen = key === this.#chosen ? undefined : key;
      this.stale = true;
    };
    tile.ondragstart = ({ dataTransfer }) => {
      dataTransfer?.setData('text/plain', name);
      this.#dragged = key;
    };
    tile.ondragend = () => (this.#dragged = undefined);
    return tile;
  }

  /** @param {Entry} chosen @param {Entry[]} entries */
  #actions(chosen, entries) {
    const ask = (/** @type {string} */ call) => () => this.session?.ask(call, { item: chosen.key });
    const use = isWearable(chosen.item) ? 'Equip' : chosen.item.sort === 'Potion' && 'Drink';
    return [
      make('strong', {}, chosen.name),
      use && make('button', { id: 'use', onclick: ask(use) }, use),
      this.#destinations(chosen, entries),
      waryButton('Discard', ask('Discard')),
    ];
  }

  /** @param {Entry} chosen @param {Entry[]} entries */
  #destinations({ key, within }, entries) {
    const options = entries
      .filter(({ item }) => item.sort === 'Pouch')
      .filter((pouch) => pouch.key !== within.at(-1) && ![pouch.key, ...pouch.within].includes(key))
      .map((pouch) => new Option(pouch.name, String(pouch.key)));
    if (within.length > 0) options.unshift(new Option('Top of the bag', 'top'));
    if (options.length === 0) return undefined;
    const prompt = make('option', { hidden: true }, 'Move to…');
    const select = make('select', { id: 'move', ariaLabel: 'Move to' }, prompt, ...options);
    select.onchange = () => {
      this.#stow(key, select.value === 'top' ? null : Number(select.value));
      prompt.selected = true;
    };
    return select;
  }

  /** @param {number} item @param {number | null} pouch */
  #stow(item, pouch) {
    this.session?.ask('Stow', { item, pouch });
  }

  /** @param {HTMLElement} target @param {(item: number) => void} drop */
  #acceptDrops(target, drop) {
    target.ondragover = (event) => {
      if (this.#dragged !== undefined) event.preventDefault();
    };
    target.ondrop = (event) => {
      event.preventDefault();
      // The innermost pouch takes the dropped item, so the pouches around it must not take it too.
      if (this.#dragged !== undefined) drop(this.#dragged);
      this.#dragged = undefined;
    };
  }
}
