import { element, make, onSubmit, refill } from './dom.js';
import { coins, digits } from './format.js';
import { Panel } from './panel.js';

/** @import { Amount } from './format.js' */
/** @import { Session } from './session.js' */

/** The guild's gold, and the form for paying in and taking out. */
export class Treasury extends Panel {
  #amount = element('transfer-gold', HTMLInputElement);

  constructor() {
    super(['Affiliation', 'Charter']);
    onSubmit('transfer', ({ submitter }) => this.#transfer(submitter?.id === 'deposit'));
  }

  /** @param {Session} session */
  follow(session) {
    super.follow(session);
    for (const event of /** @type {const} */ (['watch', 'unwatch'])) {
      session.client.on(event, () => (this.stale = true));
    }
  }

  reset() {
    this.#amount.value = '';
    element('treasury', HTMLDetailsElement).open = false;
  }

  /** @param {Session} session */
  render({ client: { player, watched } }) {
    const guild = watched.get(String(player?.get('Affiliation', 'guild')));
    element('treasury', HTMLElement).hidden = !guild;
    if (!guild) return;

    const gold = /** @type {Amount} */ (guild.get('Charter', 'gold'));
    refill('treasury-gold', [gold > 0 ? coins(gold) : make('small', {}, 'Empty')]);
    element('withdraw', HTMLElement).hidden = guild.get('Charter', 'leader') !== player?.id;
  }

  /** @param {boolean} isDeposit */
  async #transfer(isDeposit) {
    const gold = Number(this.#amount.value);
    if (!(await this.session?.ask(isDeposit ? 'DepositGold' : 'WithdrawGold', { gold }))) return;

    this.#amount.value = '';
    this.session?.notify(`You ${isDeposit ? 'paid in' : 'took out'} ${digits(gold)} gold.`);
  }
}
