// What the game's items are, apart from how they look.

/** @typedef {{ sort: string, power: number }} Gear */
/** @typedef {Gear & { contents: Items }} Item */
/** @typedef {Record<string, Item>} Items By a key that is unique across the whole bag. */
/** @typedef {'Weapon' | 'Head' | 'Offhand'} Slot */
/** @typedef {Partial<Record<Slot, Gear>>} Outfit */
/**
 * `within` has the keys of the pouches around it, the outermost first.
 * @typedef {{ key: number, item: Item, name: string, within: number[] }} Entry
 */

export const BAG_ITEMS_MAX = 60;

/** The rows of the server's table `items`. */
export const SORTS = ['Sword', 'Axe', 'Helmet', 'Shield', 'Potion', 'Pouch', 'Gem'];

/** @param {string} sort */
export const pluralOf = (sort) => (sort === 'Pouch' ? 'Pouches' : `${sort}s`);

/** @type {Slot[]} */
export const SLOTS = ['Weapon', 'Head', 'Offhand'];

/** @param {Gear} gear */
export const isWearable = ({ sort }) => ['Sword', 'Axe', 'Helmet', 'Shield'].includes(sort);

/** @param {Gear} gear */
export const titleOf = ({ sort, power }) => (power > 0 && sort !== 'Pouch' ? `${sort} +${power}` : sort);

/**
 * Everything in a bag, each pouch before its contents. Pouches are numbered, to tell them apart in a list.
 * @param {Items} items
 */
export function inventory(items) {
  /** @type {Entry[]} */
  const entries = [];
  let pouches = 0;
  /** @type {(contents: Items, within: number[]) => void} */
  const visit = (contents, within) => {
    for (const [key, item] of Object.entries(contents)) {
      entries.push({
        key: Number(key),
        item,
        name: item.sort === 'Pouch' ? `Pouch ${++pouches}` : titleOf(item),
        within,
      });
      visit(item.contents, [...within, Number(key)]);
    }
  };
  visit(items, []);
  return entries;
}
