import { element, make, onSubmit, refill, setText } from './dom.js';
import { Panel } from './panel.js';
import { Pen } from './pen.js';
import { figureOf } from './pictures.js';
import { waryButton } from './wary.js';

/** @import { Session } from './session.js' */
/** @typedef {{ name: string, hue: number }} Card */

const HEROES_MAX = 4;

/** An account's heroes: to make, to play and to delete. */
export class Roster extends Panel {
  #name = element('create-name', HTMLInputElement);
  #hue = element('create-hue', HTMLInputElement);
  #preview = new Pen(element('create-figure', HTMLCanvasElement));

  constructor() {
    super(['Roster']);
    this.#hue.addEventListener('input', () => this.#showPreview());
    onSubmit('create', async () => {
      if (await this.#ask('CreateHero', { name: this.#name.value.trim(), hue: this.#hue.valueAsNumber })) this.reset();
    });
  }

  reset() {
    this.#name.value = '';
    this.#hue.valueAsNumber = Math.floor(Math.random() * 360);
    this.#showPreview();
    setText('roster-error', '');
  }

  /** @param {Session} session */
  render({ client, name }) {
    const heroes = Object.entries(/** @type {Record<string, Card>} */ (client.account?.get('Roster', 'heroes') ?? {}));
    heroes.sort(([, a], [, b]) => a.name.localeCompare(b.name));
    refill(
      'cards',
      heroes.map(([id, card]) => this.#card(id, card)),
    );
    element('create', HTMLFormElement).hidden = heroes.length >= HEROES_MAX;
    if (heroes.length === 0) this.#name.value ||= name;
    setText('roster-title', heroes.length === 0 ? 'Make your first hero' : 'Choose your hero');
    setText('account', `Signed in as ${name}`);
  }

  /** @param {string} hero @param {Card} card */
  #card(hero, { name, hue }) {
    return make(
      'li',
      {},
      figureOf(hue),
      make('strong', { title: name }, name),
      make('button', { id: `play-${hero}`, onclick: () => this.#ask('Play', { hero }) }, 'Play'),
      waryButton('Delete', () => this.#ask('DeleteHero', { hero })),
    );
  }

  /** @param {string} name @param {Record<string, unknown>} args */
  #ask(name, args) {
    setText('roster-error', '');
    return this.session?.ask(name, args, (reason) => {
      setText('roster-error', reason);
      element('roster-error', HTMLElement).scrollIntoView({ block: 'nearest' });
    });
  }

  #showPreview() {
    figureOf(this.#hue.valueAsNumber, this.#preview);
  }
}
