import { asSentence, element, onSubmit } from './dom.js';
import { sendLetter, unsettledLetter } from './outbox.js';
import { Panel } from './panel.js';
import { ItemPicker } from './picker.js';
import { hideDoubt, showDoubt } from './status.js';

/** @import { Items } from './items.js' */
/** @import { Session } from './session.js' */

/** The form for writing a letter. */
export class Composer extends Panel {
  #form = element('compose', HTMLFormElement);
  #to = element('mail-to', HTMLInputElement);
  #text = element('mail-text', HTMLTextAreaElement);
  #gold = element('mail-gold', HTMLInputElement);
  #item = new ItemPicker('mail-item');
  /** Whether the form has a letter that may have been sent already. */
  #isInDoubt = false;

  constructor() {
    super(['Bag', 'Purse']);
    element('write', HTMLElement).addEventListener('click', () => this.open(this.#to.value));
    element('unwrite', HTMLElement).addEventListener('click', () => this.#showForm(false));
    onSubmit('compose', () => this.#send());
  }

  /** @param {string} to */
  open(to) {
    this.#to.value = to;
    this.#showForm(true);
    (to ? this.#text : this.#to).focus();
  }

  /** Empties the form, or brings back the hero's letter whose outcome is unknown. */
  reset() {
    const draft = unsettledLetter(this.#hero)?.draft;
    this.#form.reset();
    this.#isInDoubt = draft !== undefined;
    this.#showForm(this.#isInDoubt);
    if (!draft) return;

    this.#to.value = draft.to;
    this.#text.value = draft.text;
    this.#gold.value = String(draft.gold);
    this.#item.list({}, draft.item);
  }

  /** @param {Session} session */
  render({ client: { player } }) {
    element('mail-doubt', HTMLElement).hidden = !this.#isInDoubt;
    // An earlier try may have taken the gold already. A limit would then block the retry that finds this out.
    this.#gold.max = this.#isInDoubt ? '' : String(player?.get('Purse', 'gold') ?? 0);
    this.#item.list(/** @type {Items} */ (player?.get('Bag', 'items') ?? {}));
  }

  get #hero() {
    return this.session?.client.player?.id ?? '';
  }

  async #send() {
    const { session } = this;
    if (!session) return;
    if (this.#item.isGone && !this.#isInDoubt) {
      session.notify('Choose the item again.');
      return;
    }

    const to = this.#to.value.trim();
    const draft = { to, text: this.#text.value, gold: Number(this.#gold.value), item: this.#item.chosen };
    const wasInDoubt = this.#isInDoubt;
    const result = await sendLetter(session, this.#hero, draft);
    this.#isInDoubt = unsettledLetter(this.#hero) !== undefined;
    this.stale = true;
    if (wasInDoubt && !this.#isInDoubt) hideDoubt();

    if (result === 'sent') {
      this.reset();
      session.notify(`Your letter is on its way to ${to}.`);
    } else if (result === 'earlier version sent') {
      showDoubt('This letter had been sent already, perhaps without your changes. Nothing was sent now.');
    } else if (result.outcome !== 'unknown') {
      session.notify(asSentence(result.reason));
    } else if (this.#form.offsetParent === null || !session.client.connected) {
      // The form shows this warning too, but it is closed or covered now.
      showDoubt(`No answer came, but your letter to ${to} may have been sent. Open your mail to make sure.`);
    }
  }

  /** @param {boolean} writing */
  #showForm(writing) {
    this.#form.hidden = !writing;
    element('inbox', HTMLElement).hidden = writing;
  }
}
