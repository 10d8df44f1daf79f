// How one auction looks, in the lists and above the form for a bid.
import { make } from './dom.js';
import { coins, digits, timeSpan } from './format.js';
import { inventory, titleOf } from './items.js';
import { iconOf } from './pictures.js';

/** @import { Amount } from './format.js' */
/** @import { Item } from './items.js' */
/** @import { Stake } from './dealings.js' */
/**
 * `price` is the lowest bid that the auction will accept next.
 * @typedef {{ id: string, fields: { item: Item, price: Amount, ends: number } }} Lot
 */

/** @param {Lot} lot @param {Stake | undefined} stake @param {() => void} [onBid] Without it, there is no button. */
export function lotCard({ id, fields }, stake, onBid) {
  const lot = card(fields, make('small', {}, 'Bid from ', coins(fields.price)), stake && stakeLine(stake));
  if (onBid && stake?.bid !== null) {
    const ariaLabel = `Bid for ${titleOf(fields.item)}`;
    lot.append(make('button', { id: `bid-${id}`, ariaLabel, onclick: onBid }, 'Bid'));
  }
  return lot;
}

/** @param {Stake} stake */
export function stakeCard(stake) {
  return stake.listing ? card(stake.listing, stakeLine(stake)) : make('article', {}, stakeLine(stake));
}

/** @param {{ item: Item, ends: number }} listing @param {(Node | undefined)[]} lines */
function card({ item, ends }, ...lines) {
  const held = inventory(item.contents).map((entry) => titleOf(entry.item));
  const clock = make('time', {});
  clock.dataset.ends = String(ends);

  return make(
    'article',
    { className: 'lot' },
    iconOf(item),
    make(
      'div',
      {},
      make('div', { className: 'row' }, make('strong', {}, titleOf(item)), make('small', {}, clock)),
      held.length > 0 && make('small', { className: 'held' }, `With ${held.join(', ')}`),
      ...lines,
    ),
  );
}

/** @param {Stake} stake */
function stakeLine({ bid, listing }) {
  if (bid === null) return make('em', {}, 'Your auction');
  return make('em', {}, `Your bid of ${digits(bid)} ${listing ? 'leads' : 'is being placed'}`);
}

/**
 * Counts down the cards' clocks in place, so that their buttons are not replaced each second.
 * @param {HTMLElement} container
 * @param {number} now
 */
export function updateClocks(container, now) {
  for (const clock of container.querySelectorAll('time')) {
    const left = Number(clock.dataset.ends) - now;
    const text = left > 0 ? `${timeSpan(left)} left` : 'Closed';
    if (clock.textContent !== text) clock.textContent = text;
  }
}
