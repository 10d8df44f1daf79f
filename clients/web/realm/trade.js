import { asSentence, element, make, onSubmit, refill, setText } from './dom.js';
import { post } from './feed.js';
import { coins } from './format.js';
import { inventory, titleOf } from './items.js';
import { Panel } from './panel.js';
import { ItemPicker } from './picker.js';
import { iconOf } from './pictures.js';
import { waryButton } from './wary.js';

/** @import { Item, Items } from './items.js' */
/** @import { Session } from './session.js' */
/** @typedef {number | bigint} Gold */
/** @typedef {{ with: string, is_own: boolean, gold: Gold, item: Item | null, price: Gold }} Offer */

/** The hero's open offers, made and received, and the form for making one. */
export class Trade extends Panel {
  #form = element('propose', HTMLFormElement);
  #to = element('trade-to', HTMLInputElement);
  #gold = element('trade-gold', HTMLInputElement);
  #price = element('trade-price', HTMLInputElement);
  #item = new ItemPicker('trade-item');

  constructor() {
    super(['Market', 'Bag', 'Purse']);
    element('new-offer', HTMLElement).addEventListener('click', () => {
      this.#showForm(true);
      this.#to.focus();
    });
    element('unpropose', HTMLElement).addEventListener('click', () => this.#showForm(false));
    onSubmit('propose', () => this.#send());
  }

  /** @param {Session} session */
  follow(session) {
    super.follow(session);
    session.client.on('change', (_, { component, type, path, after }) => {
      if (component !== 'Market' || path.length !== 1 || type !== 'added') return;
      const offer = /** @type {Offer} */ (after);
      if (!offer.is_own) post('announcement', `${offer.with} offers you a trade.`);
    });
    // The offer leaves the list earlier, but only this call comes after the commit, when no crash can undo the trade.
    session.client.handle('TradeEnded', ({ with: other, failure }) => {
      const why = failure !== null && asSentence(String(failure));
      const text = why ? `No trade with ${other}. ${why}` : `Your trade with ${other} is done.`;
      // On a small screen the open drawer covers the feed.
      if (element('trade', HTMLElement).hidden) post('announcement', text);
      else session.notify(text);
    });
  }

  reset() {
    this.#form.reset();
    this.#showForm(false);
  }

  /** @param {Session} session */
  render({ client: { player } }) {
    const offers = Object.entries(/** @type {Record<string, Offer>} */ (player?.get('Market', 'offers') ?? {}));
    const received = offers.filter(([, offer]) => !offer.is_own);
    const made = offers.filter(([, offer]) => offer.is_own);
    const shown = [...received, ...made].map(([trade, offer]) => this.#offer(trade, offer));
    refill('offers', shown.length > 0 ? shown : [make('small', {}, 'No offers. Each stays open for two minutes.')]);
    setText('trade-count', `${offers.length} ${offers.length === 1 ? 'offer' : 'offers'}`);
    element('open-trade', HTMLElement).dataset.count = String(received.length);

    this.#gold.max = String(player?.get('Purse', 'gold') ?? 0);
    this.#item.list(/** @type {Items} */ (player?.get('Bag', 'items') ?? {}));
  }

  /** @param {string} trade @param {Offer} offer */
  #offer(trade, { with: other, is_own: isOwn, gold, item, price }) {
    const goods = share(gold, item);
    const payment = share(price, null);
    const cancel = () => this.session?.ask('CancelTrade', { trade });
    // Accepting takes a second click, because the other hero can change the list under the pointer.
    const accept = waryButton('Accept', () => this.session?.ask('AcceptTrade', { trade }));
    accept.classList.remove('quiet');
    return make(
      'article',
      {},
      make('strong', {}, make('small', {}, isOwn ? 'To ' : 'From '), make('bdi', {}, other)),
      make(
        'dl',
        {},
        make('dt', {}, 'You get'),
        isOwn ? payment : goods,
        make('dt', {}, 'You give'),
        isOwn ? goods : payment,
      ),
      make(
        'footer',
        {},
        make('button', { id: `cancel-${trade}`, className: 'quiet', onclick: cancel }, isOwn ? 'Withdraw' : 'Decline'),
        !isOwn && accept,
      ),
    );
  }

  async #send() {
    const item = this.#item.chosen;
    const gold = Number(this.#gold.value);
    const price = Number(this.#price.value);
    if (this.#item.isGone) this.session?.notify('Choose the item again.');
    else if (item === null && gold === 0 && price === 0) this.session?.notify('Offer something, or name a price.');
    else if (await this.session?.ask('OfferTrade', { to: this.#to.value.trim(), gold, item, price })) this.reset();
  }

  /** @param {boolean} proposing */
  #showForm(proposing) {
    this.#form.hidden = !proposing;
    element('market', HTMLElement).hidden = proposing;
  }
}

/**
 * What one side of a trade hands over.
 * @param {Gold} gold
 * @param {Item | null} item
 */
function share(gold, item) {
  const held = item ? inventory(item.contents).map((entry) => titleOf(entry.item)) : [];
  return make(
    'dd',
    {},
    gold > 0 && coins(gold),
    item && make('span', {}, iconOf(item), titleOf(item)),
    held.length > 0 && make('small', {}, ` with ${held.join(', ')}`),
    !(gold > 0 || item) && make('small', {}, 'Nothing'),
  );
}
