import { element, make, onSubmit, refill, setText, waryButton } from './dom.js';
import { post } from './feed.js';
import { inventory, titleOf } from './items.js';
import { Panel } from './panel.js';
import { iconOf } from './pictures.js';

/** @import { Item, Items } from './items.js' */
/** @import { Session } from './session.js' */
/** @typedef {{ from: string, text: string, gold: number | bigint, item: Item | null }} Letter */

const GONE = 'gone';

/** The hero's letters, and the form for writing one. */
export class Mail extends Panel {
  #form = element('compose', HTMLFormElement);
  #to = element('mail-to', HTMLInputElement);
  #text = element('mail-text', HTMLTextAreaElement);
  #gold = element('mail-gold', HTMLInputElement);
  #item = element('mail-item', HTMLSelectElement);

  constructor() {
    super(['Inbox', 'Bag', 'Purse']);
    element('write', HTMLElement).addEventListener('click', () => this.#write(this.#to.value));
    element('unwrite', HTMLElement).addEventListener('click', () => this.#showForm(false));
    onSubmit('compose', () => this.#send());
  }

  /** @param {Session} session */
  follow(session) {
    super.follow(session);
    session.client.on('change', (_, { component, type, path, after }) => {
      if (component !== 'Inbox' || path.length !== 1 || (type !== 'added' && type !== 'replaced')) return;
      post('announcement', `A letter has come from ${/** @type {Letter} */ (after).from}.`);
    });
  }

  reset() {
    this.#form.reset();
    this.#showForm(false);
  }

  /** @param {Session} session */
  render({ client: { player } }) {
    const letters = Object.entries(/** @type {Record<string, Letter>} */ (player?.get('Inbox', 'letters') ?? {}));
    const shown = letters.reverse().map(([key, letter]) => this.#letter(Number(key), letter));
    refill('letters', shown.length > 0 ? shown : [make('small', {}, 'No letters. They wait here while you are away.')]);
    setText('mail-count', `${letters.length} ${letters.length === 1 ? 'letter' : 'letters'}`);
    element('open-mail', HTMLElement).dataset.count = String(letters.length);

    this.#gold.max = String(player?.get('Purse', 'gold') ?? 0);
    this.#listItems(/** @type {Items} */ (player?.get('Bag', 'items') ?? {}));
  }

  /** @param {Items} items */
  #listItems(items) {
    const chosen = this.#item.value;
    const options = [
      new Option('Nothing', ''),
      ...inventory(items).map(({ key, name, within }) => new Option('\u2003'.repeat(within.length) + name, `${key}`)),
    ];
    // An item that comes back from a refused letter has a new key, and the next try must not quietly go without it.
    const gone = !options.some(({ value }) => value === chosen);
    refill('mail-item', [...options, gone && make('option', { value: GONE, hidden: true }, 'Choose again')]);
    this.#item.value = gone ? GONE : chosen;
  }

  /** @param {number} key @param {Letter} letter */
  #letter(key, { from, text, gold, item }) {
    const take = () => this.session?.ask('TakeMail', { letter: key });
    const held = item ? inventory(item.contents).length : 0;
    return make(
      'article',
      {},
      make('strong', {}, from),
      text && make('p', { dir: 'auto' }, text),
      make(
        'footer',
        {},
        gold > 0 && make('span', {}, make('span', { className: 'coin', role: 'img', ariaLabel: 'Gold' }), String(gold)),
        item && make('span', {}, iconOf(item), held > 0 ? `${titleOf(item)} of ${held}` : titleOf(item)),
        make('button', { className: 'quiet reply', onclick: () => this.#write(from) }, 'Reply'),
        gold > 0 || item ? make('button', { onclick: take }, 'Take') : waryButton('Delete', take),
      ),
    );
  }

  async #send() {
    if (this.#item.value === GONE) {
      this.session?.notify('Choose the item again.');
      return;
    }
    const to = this.#to.value.trim();
    const item = this.#item.value === '' ? null : Number(this.#item.value);
    const sent = await this.session?.ask('SendMail', {
      to,
      text: this.#text.value,
      gold: Number(this.#gold.value),
      item,
    });
    if (!sent) return;
    this.reset();
    this.session?.notify(`Your letter is on its way to ${to}.`);
  }

  /** @param {string} to */
  #write(to) {
    this.#to.value = to;
    this.#showForm(true);
    (to ? this.#text : this.#to).focus();
  }

  /** @param {boolean} writing */
  #showForm(writing) {
    this.#form.hidden = !writing;
    element('inbox', HTMLElement).hidden = writing;
  }
}
