import { element, onSubmit, showResult } from './dom.js';
import { digits } from './format.js';
import { Panel } from './panel.js';

/** @typedef {{ gold: number, items: string[] }} Gift */

/** The form for a gift code. */
export class GiftCodes extends Panel {
  #code = element('gift-code', HTMLInputElement);

  constructor() {
    super([]);
    onSubmit('redeem', () => this.#redeem());
  }

  reset() {
    this.#code.value = '';
    showResult('gift-result', '');
  }

  /** The form shows no component. */
  render() {}

  async #redeem() {
    const { session } = this;
    if (!session) return;

    showResult('gift-result', '');
    const { reply: gift, failure } = await session.attempt('RedeemCode', { code: this.#code.value.trim() });
    if (failure) {
      session.report('RedeemCode', failure, (reason) => showResult('gift-result', reason, 'refused'));
      return;
    }

    this.#code.value = '';
    showResult('gift-result', describe(/** @type {Gift} */ (gift)));
  }
}

/** @param {Gift} gift */
function describe({ gold, items }) {
  const parts = gold > 0 ? [`${digits(gold)} gold`] : [];
  for (const sort of new Set(items)) {
    parts.push(`${items.filter((item) => item === sort).length} × ${sort}`);
  }
  return parts.length > 0 ? `You got ${new Intl.ListFormat('en-GB').format(parts)}.` : 'The gift was empty.';
}
