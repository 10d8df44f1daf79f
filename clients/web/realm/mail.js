import { element, make, onSubmit, refill, setText, waryButton } from './dom.js';
import { post } from './feed.js';
import { inventory, titleOf } from './items.js';
import { Panel } from './panel.js';
import { ItemPicker } from './picker.js';
import { iconOf } from './pictures.js';

/** @import { Item, Items } from './items.js' */
/** @import { Session } from './session.js' */
/** @typedef {{ from: string, text: string, gold: number | bigint, item: Item | null }} Letter */

/** The hero's letters, and the form for writing one. */
export class Mail extends Panel {
  #form = element('compose', HTMLFormElement);
  #to = element('mail-to', HTMLInputElement);
  #text = element('mail-text', HTMLTextAreaElement);
  #gold = element('mail-gold', HTMLInputElement);
  #item = new ItemPicker('mail-item');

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
    this.#item.list(/** @type {Items} */ (player?.get('Bag', 'items') ?? {}));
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
    const item = this.#item.chosen;
    if (item === undefined) {
      this.session?.notify('Choose the item again.');
      return;
    }
    const to = this.#to.value.trim();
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
