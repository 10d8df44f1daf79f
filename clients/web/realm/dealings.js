// The hero's own part in auctions, which the server syncs in `Dealings`.
import { make, refill } from './dom.js';
import { post } from './feed.js';
import { dateTime, digits } from './format.js';
import { titleOf } from './items.js';
import { stakeCard } from './lots.js';
import { Panel } from './panel.js';

/** @import { Amount } from './format.js' */
/** @import { Item } from './items.js' */
/** @import { Session } from './session.js' */
/**
 * `bid` is null in the hero's own auction. `listing` is null until the auction has accepted the bid.
 * @typedef {{ auction: string, bid: Amount | null, listing: { item: Item, ends: number } | null }} Stake
 */
/** @typedef {{ outcome: 'Sold' | 'Unsold' | 'Won' | 'Outbid', item: Item | null, gold: Amount, at: number }} Ending */

/** The hero's open auctions and leading bids, and how the last few have ended. */
export class Dealings extends Panel {
  /** @type {number | undefined} The time of the newest ending that is no news. Undefined until the endings come. */
  #knownUntil;

  constructor() {
    super(['Dealings']);
  }

  reset() {
    this.#knownUntil = undefined;
  }

  /** @param {Session} session */
  render(session) {
    const endings = /** @type {Ending[] | undefined} */ (session.client.player?.get('Dealings', 'endings'));
    const cards = [...stakesOf(session).values()].sort(closingSoonest).map(stakeCard);
    const rows = endings?.map(endingRow) ?? [];
    refill('stakes', cards.length > 0 ? cards : [make('small', {}, 'You have no open auctions or bids.')]);
    refill('endings', rows.length > 0 ? rows : [make('small', {}, 'Nothing has ended yet.')]);
    if (endings) this.#announce(endings);
  }

  /**
   * Goes by time rather than by `change` events, which report the whole list again after a server's restart.
   * @param {Ending[]} endings Newest first.
   */
  #announce(endings) {
    const knownUntil = this.#knownUntil ?? Infinity;
    const news = endings.filter(({ at }) => at > knownUntil);
    for (const ending of news.reverse()) post('announcement', describe(ending));
    this.#knownUntil = Math.max(this.#knownUntil ?? 0, ...endings.map(({ at }) => at));
  }
}

/**
 * The hero's stake in each auction, by the auction's id. A hero that raises its own bid has two there for a moment, and
 * then the later one counts once it is accepted.
 * @param {Session} session
 */
export function stakesOf({ client: { player } }) {
  /** @type {Map<string, Stake>} */
  const stakes = new Map();
  for (const stake of /** @type {Stake[]} */ (player?.get('Dealings', 'stakes') ?? [])) {
    if (stake.listing || !stakes.has(stake.auction)) stakes.set(stake.auction, stake);
  }
  return stakes;
}

/** @param {Stake} a @param {Stake} b */
function closingSoonest(a, b) {
  return (a.listing?.ends ?? 0) - (b.listing?.ends ?? 0);
}

/** @param {Ending} ending */
function endingRow(ending) {
  const className = ending.outcome === 'Outbid' ? 'outbid' : '';
  return make('article', {}, make('p', { className }, describe(ending)), make('small', {}, dateTime(ending.at)));
}

/** @param {Ending} ending */
function describe({ outcome, item, gold }) {
  // The item is unknown if the bid was beaten before the auction's answer to it came.
  const title = item ? titleOf(item) : 'an item';
  switch (outcome) {
    case 'Sold':
      return `You sold ${title} for ${digits(gold)} gold.`;
    case 'Unsold':
      return `Nobody bid for ${title}. It came back to your bag.`;
    case 'Won':
      return `You won ${title} for ${digits(gold)} gold.`;
    case 'Outbid':
      return `You were outbid for ${title}. Your ${digits(gold)} gold came back.`;
  }
}
