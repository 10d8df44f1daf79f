import { element, make, refill, setText } from './dom.js';
import { post } from './feed.js';
import { coins } from './format.js';
import { inventory, titleOf } from './items.js';
import { Panel } from './panel.js';
import { iconOf } from './pictures.js';
import { waryButton } from './wary.js';

/** @import { Composer } from './composer.js' */
/** @import { Item } from './items.js' */
/** @import { Session } from './session.js' */
/** @typedef {{ from: string, text: string, gold: number | bigint, item: Item | null }} Letter */

/** The hero's letters. */
export class Mail extends Panel {
  #composer;

  /** @param {Composer} composer */
  constructor(composer) {
    super(['Inbox']);
    this.#composer = composer;
  }

  /** @param {Session} session */
  follow(session) {
    super.follow(session);
    session.client.on('change', (_, { component, type, path, after }) => {
      if (component !== 'Inbox' || path.length !== 1 || (type !== 'added' && type !== 'replaced')) return;
      post('announcement', `A letter has come from ${/** @type {Letter} */ (after).from}.`);
    });
  }

  /** @param {Session} session */
  render({ client: { player } }) {
    const letters = Object.entries(/** @type {Record<string, Letter>} */ (player?.get('Inbox', 'letters') ?? {}));
    const shown = letters.reverse().map(([key, letter]) => this.#letter(Number(key), letter));
    refill('letters', shown.length > 0 ? shown : [make('small', {}, 'No letters. They wait here while you are away.')]);
    setText('mail-count', `${letters.length} ${letters.length === 1 ? 'letter' : 'letters'}`);
    element('open-mail', HTMLElement).dataset.count = String(letters.length);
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
        gold > 0 && coins(gold),
        item && make('span', {}, iconOf(item), held > 0 ? `${titleOf(item)} of ${held}` : titleOf(item)),
        make('button', { className: 'quiet reply', onclick: () => this.#composer.open(from) }, 'Reply'),
        gold > 0 || item ? make('button', { onclick: take }, 'Take') : waryButton('Delete', take),
      ),
    );
  }
}
