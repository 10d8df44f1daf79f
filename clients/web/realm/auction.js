import { stakesOf } from './dealings.js';
import { element, make, onSubmit, refill, setText } from './dom.js';
import { digits } from './format.js';
import { SORTS, pluralOf, titleOf } from './items.js';
import { lotCard, updateClocks } from './lots.js';
import { Panel } from './panel.js';
import { ItemPicker } from './picker.js';
import { Query } from './query.js';
import { Tabs } from './tabs.js';

/** @import { Items } from './items.js' */
/** @import { Lot } from './lots.js' */
/** @import { Session } from './session.js' */
/** @typedef {{ profiles: Lot[], next: unknown }} Page `next` is the cursor of the next page, or null on the last. */

const VIEWS = ['auction-lists', 'bid', 'sell'];
const TABS = ['browse', 'dealings'];

/** The open auctions, a page at a time, and the forms for bidding and selling. */
export class AuctionHouse extends Panel {
  #drawer = element('auction', HTMLElement);
  #tabs = new Tabs('auction-tabs');
  #sort = element('lot-sort', HTMLSelectElement);
  #bidGold = element('bid-gold', HTMLInputElement);
  #sellForm = element('sell', HTMLFormElement);
  #item = new ItemPicker('sell-item');
  /** @type {Query<Page>} */
  #page = new Query('Browse', () => (this.stale = true));
  /** @type {unknown[]} The cursor of each page after the first, up to the one that is shown. */
  #cursors = [];
  /** @type {Lot | undefined} What the form for a bid is about. */
  #chosen;

  constructor() {
    super(['Dealings', 'Bag']);
    this.#sort.append(
      new Option('Everything, closing soonest', ''),
      ...SORTS.map((sort) => new Option(`${pluralOf(sort)}, cheapest first`, sort)),
    );
    this.#sort.addEventListener('change', () => (this.#cursors = []));
    element('previous-lots', HTMLElement).addEventListener('click', () => this.#cursors.pop());
    element('next-lots', HTMLElement).addEventListener('click', () => this.#nextPage());
    element('new-lot', HTMLElement).addEventListener('click', () => {
      this.#showView('sell');
      element('sell-item', HTMLElement).focus();
    });
    for (const back of this.#drawer.querySelectorAll('.back')) {
      back.addEventListener('click', () => this.#showView('auction-lists'));
    }
    onSubmit('bid', () => this.#bid());
    onSubmit('sell', () => this.#sell());
  }

  /** @param {Session} session */
  follow(session) {
    super.follow(session);
    // A change in the hero's stakes means that a price has risen, or that an auction has opened or closed.
    session.client.on('change', (_, { component }) => {
      if (component === 'Dealings') this.#page.expire();
    });
  }

  update() {
    const { session } = this;
    if (!session || this.#drawer.hidden) {
      this.#page.clear();
      return;
    }

    for (const id of TABS) element(id, HTMLElement).hidden = id !== this.#tabs.chosen;
    if (this.#tabs.chosen === 'browse') {
      this.#page.poll(session, { sort: this.#sort.value || null, after: this.#cursors.at(-1) ?? null });
    } else {
      this.#page.clear();
    }
    super.update();
    updateClocks(this.#drawer, session.now);
  }

  reset() {
    this.#tabs.choose('browse');
    this.#startOver();
  }

  #startOver() {
    this.#sort.value = '';
    this.#cursors = [];
    this.#chosen = undefined;
    this.#sellForm.reset();
    this.#showView('auction-lists');
  }

  /** @param {Session} session */
  render(session) {
    const { player } = session.client;
    const selling = Number(player?.get('Dealings', 'selling') ?? 0);
    setText('auction-count', selling > 0 ? `Selling ${selling}` : '');
    this.#item.list(/** @type {Items} */ (player?.get('Bag', 'items') ?? {}));

    const stakes = stakesOf(session);
    const lots = this.#page.reply?.profiles ?? [];
    const cards = lots.map((lot) => lotCard(lot, stakes.get(lot.id), () => this.#choose(lot)));
    refill('lots', cards.length > 0 ? cards : [make('small', {}, this.#page.status || this.#emptyText)]);
    this.#renderPager();

    this.#chosen = lots.find(({ id }) => id === this.#chosen?.id) ?? this.#chosen;
    refill('bid-lot', [this.#chosen && lotCard(this.#chosen, stakes.get(this.#chosen.id))]);
  }

  get #emptyText() {
    if (this.#cursors.length > 0) return 'No more auctions.';
    return this.#sort.value ? `No ${this.#sort.value.toLowerCase()}s are for sale.` : 'Nothing is for sale yet.';
  }

  #renderPager() {
    const hasPrevious = this.#cursors.length > 0;
    const hasNext = Boolean(this.#page.reply?.next);
    element('lot-pages', HTMLElement).hidden = !hasPrevious && !hasNext;
    element('previous-lots', HTMLButtonElement).disabled = !hasPrevious;
    element('next-lots', HTMLButtonElement).disabled = !hasNext;
    setText('lot-page', `Page ${this.#cursors.length + 1}`);
  }

  #nextPage() {
    const next = this.#page.reply?.next;
    if (!next) return;
    this.#cursors.push(next);
    this.#page.clear();
  }

  /** @param {Lot} lot */
  #choose(lot) {
    this.#chosen = lot;
    this.stale = true;
    this.#bidGold.value = String(lot.fields.price);
    this.#showView('bid');
    this.#bidGold.focus();
  }

  async #bid() {
    const { session } = this;
    if (!session || !this.#chosen) return;
    const { id: auction, fields } = this.#chosen;
    const gold = Number(this.#bidGold.value);

    const isPlaced = await session.ask('Bid', { auction, gold });
    this.#page.expire();
    if (!isPlaced) return;

    session.notify(`You bid ${digits(gold)} gold for ${titleOf(fields.item)}.`);
    this.#showView('auction-lists');
  }

  async #sell() {
    const { session } = this;
    if (!session) return;
    const item = this.#item.chosen;
    if (item === null || this.#item.isGone) {
      session.notify('Choose an item to sell.');
      return;
    }

    const price = Number(element('sell-price', HTMLInputElement).value);
    const seconds = Number(element('sell-seconds', HTMLSelectElement).value);
    if (!(await session.ask('Sell', { item, price, seconds }))) return;

    session.notify('Your auction is open.');
    this.#page.clear();
    this.#startOver();
  }

  /** @param {string} shown */
  #showView(shown) {
    for (const id of VIEWS) element(id, HTMLElement).hidden = id !== shown;
  }
}
