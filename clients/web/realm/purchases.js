// The form for a receipt from the shop, and the hero's waiting and paid purchases.
//
// The server keeps asking a shop that is down, long after the call has timed out. So the call's reply only says why a
// receipt was refused, and the synced `Purchases` says what waits and what was paid.
import { asSentence, element, make, onSubmit, refill, setText, showResult } from './dom.js';
import { coins, counted, dateTime, digits } from './format.js';
import { Panel } from './panel.js';

/** @import { Session } from './session.js' */
/** @typedef {{ order: string, gold: number, at: number }} Purchase */

const NO_ANSWER = 'No answer came. If the receipt is neither waiting nor paid below, send it again: it pays only once.';

/** The engine's words for these speak of endpoints, which mean nothing to a player. */
const SHOP_REFUSALS = new Map([
  ['no_such_endpoint', 'This realm has no shop.'],
  ['bad_response', 'The shop gave an answer that makes no sense. Keep your receipt, and try again later.'],
]);

export class Purchases extends Panel {
  #receipt = element('receipt', HTMLInputElement);

  constructor() {
    super(['Purchases']);
    onSubmit('buy', () => this.#collect());
  }

  reset() {
    this.#receipt.value = '';
    showResult('purchase-result', '');
  }

  /** @param {Session} session */
  render({ client: { player } }) {
    const pending = Number(player?.get('Purchases', 'pending') ?? 0);
    const waiting = `${counted(pending, 'receipt is', 'receipts are')} waiting for the shop to confirm.`;
    setText('purchases-pending', pending > 0 ? waiting : '');

    const paid = /** @type {Purchase[]} */ (player?.get('Purchases', 'latest') ?? []);
    refill('purchases-paid', paid.length > 0 ? paid.map(paidRow) : [make('small', {}, 'No paid purchases yet.')]);
  }

  async #collect() {
    const { session } = this;
    if (!session) return;
    const { heroKey } = session;

    showResult('purchase-result', '');
    const { reply: gold, failure } = await session.attempt('Buy', { receipt: this.#receipt.value.trim() });
    // The player has gone on to another hero, whose form this now is.
    if (this.session?.heroKey !== heroKey) return;

    if (failure?.outcome === 'unknown') {
      showResult('purchase-result', NO_ANSWER, 'unknown');
    } else if (failure) {
      showResult('purchase-result', SHOP_REFUSALS.get(failure.code) ?? asSentence(failure.reason), 'refused');
    } else {
      this.#receipt.value = '';
      showResult('purchase-result', `You got ${digits(Number(gold))} gold.`);
    }
  }
}

/** @param {Purchase} purchase */
function paidRow({ order, gold, at }) {
  const label = make('small', {}, 'Order ', make('bdi', {}, order), `, paid ${dateTime(at)}`);
  return make('div', { className: 'row' }, label, coins(gold));
}
