import { element, make, onSubmit, refill, showResult } from './dom.js';
import { counted } from './format.js';
import { Panel } from './panel.js';
import { Query } from './query.js';

/** @import { Session } from './session.js' */
/** @import { Tabs } from './tabs.js' */
/** @typedef {{ id: string, online: boolean, fields: { kills: number, title: string } }} Profile */

/** The engine's words for a claim that fails do not say what was claimed. */
const TITLE_REFUSALS = new Map([
  ['taken', 'Another hero has that title.'],
  ['already_own', 'That is your title already.'],
]);

/** The profile of any hero, online or not. The player's own comes with the form for taking a title. */
export class Profiles extends Panel {
  #drawer = element('fame', HTMLElement);
  #view = element('profiles', HTMLElement);
  #search = element('look-up-name', HTMLInputElement);
  #title = element('new-title', HTMLInputElement);
  /** @type {Query<Profile[]>} */
  #found = new Query('LookUp', () => (this.stale = true));
  /** The name that was looked up. Empty for the hero's own profile. */
  #name = '';
  #tabs;

  /** @param {Tabs} tabs */
  constructor(tabs) {
    super(['Fame', 'Look']);
    this.#tabs = tabs;
    onSubmit('look-up', async () => this.open(this.#search.value.trim()));
    onSubmit('entitle', () => this.#takeTitle());
    element('own-profile', HTMLElement).addEventListener('click', () => this.open(''));
  }

  /** @param {string} name Empty for the hero's own profile. */
  open(name) {
    this.#showProfileOf(name);
    this.#tabs.choose('profiles');
  }

  update() {
    this.#view.hidden = this.#tabs.chosen !== 'profiles';
    if (!this.session || !this.#name || this.#drawer.hidden || this.#view.hidden) this.#found.clear();
    else this.#found.poll(this.session, { name: this.#name });
    super.update();
  }

  reset() {
    this.#showProfileOf('');
    this.#title.value = '';
  }

  /** @param {Session} session */
  render({ client: { player } }) {
    const { reply, status } = this.#found;
    const found = reply?.[0];
    const isOwn = !this.#name || (found !== undefined && found.id === player?.id);
    element('entitle', HTMLElement).hidden = !isOwn;
    element('own-profile', HTMLElement).hidden = isOwn;

    if (isOwn) {
      // The replica is live, whereas a looked-up profile is as it was last saved.
      const kills = Number(player?.get('Fame', 'kills') ?? 0);
      const title = String(player?.get('Fame', 'title') ?? '');
      refill('profile', [card(String(player?.get('Look', 'name') ?? ''), { kills, title }, 'You')]);
    } else if (found) {
      refill('profile', [card(this.#name, found.fields, found.online ? 'Online' : 'Offline')]);
    } else {
      refill('profile', [make('small', {}, status || 'No hero has that name.')]);
    }
  }

  /** @param {string} name */
  #showProfileOf(name) {
    this.#name = name;
    this.#search.value = name;
    this.#found.clear();
    this.stale = true;
    showResult('title-result', '');
  }

  async #takeTitle() {
    const { session } = this;
    if (!session) return;

    showResult('title-result', '');
    const { failure } = await session.attempt('TakeTitle', { title: this.#title.value });
    if (failure) {
      const reworded = TITLE_REFUSALS.get(failure.code);
      session.report('TakeTitle', failure, (reason) => showResult('title-result', reworded ?? reason, 'refused'));
      return;
    }

    this.#title.value = '';
    showResult('title-result', 'The title is yours.');
  }
}

/** @param {string} name @param {Profile['fields']} fame @param {string} presence */
function card(name, { kills, title }, presence) {
  return make(
    'article',
    {},
    make('div', { className: 'row' }, make('strong', { dir: 'auto' }, name), make('small', {}, presence)),
    title ? make('em', {}, make('bdi', {}, title)) : make('small', {}, 'No title'),
    make('p', {}, `${counted(kills, 'monster', 'monsters')} slain in all`),
  );
}
