import { element, make, refill, setText } from './dom.js';
import { counted, digits } from './format.js';
import { Panel } from './panel.js';
import { Query } from './query.js';

/** @import { Profiles } from './profiles.js' */
/** @import { Session } from './session.js' */
/** @import { Tabs } from './tabs.js' */
/** @typedef {{ rank: number, entity: string, score: number, label: string }} Standing */

/** This week's kills: the top ten, or the ranks around the hero. */
export class Leaderboard extends Panel {
  #drawer = element('fame', HTMLElement);
  #view = element('leaderboard', HTMLElement);
  /** @type {Query<{ total: number, entries: Standing[] }>} */
  #standings = new Query('Ranks', () => (this.stale = true));
  #tabs;
  #profiles;

  /** @param {Tabs} tabs @param {Profiles} profiles */
  constructor(tabs, profiles) {
    super([]);
    this.#tabs = tabs;
    this.#profiles = profiles;
  }

  update() {
    this.#view.hidden = this.#tabs.chosen === 'profiles';
    if (!this.session || this.#drawer.hidden || this.#view.hidden) this.#standings.clear();
    else this.#standings.poll(this.session, { around_me: this.#tabs.chosen === 'around' });
    super.update();
  }

  reset() {
    this.#tabs.choose('top');
  }

  /** @param {Session} session */
  render({ client: { player } }) {
    const { reply, status } = this.#standings;
    setText('fame-count', reply ? `${counted(reply.total, 'hero', 'heroes')} ranked` : '');
    if (!reply?.entries.length) {
      refill('ranks', [make('small', {}, status || this.#emptyText)]);
      return;
    }

    const headings = ['Rank', 'Hero', 'Kills'].map((text) => make('th', { scope: 'col' }, text));
    const rows = reply.entries.map((standing) => this.#row(standing, standing.entity === player?.id));
    refill('ranks', [make('table', {}, make('thead', {}, make('tr', {}, ...headings)), make('tbody', {}, ...rows))]);
  }

  get #emptyText() {
    if (this.#tabs.chosen === 'around') return 'Slay a monster to get a rank this week.';
    return 'Nobody has slain a monster this week.';
  }

  /** @param {Standing} standing @param {boolean} isOwn */
  #row({ rank, entity, score, label }, isOwn) {
    const onclick = () => this.#profiles.open(label);
    const name = make('button', { id: `rank-${entity}`, title: 'Show profile', dir: 'auto', onclick }, label);
    return make(
      'tr',
      { ariaCurrent: isOwn ? 'true' : null },
      make('td', {}, digits(rank)),
      make('td', {}, name),
      make('td', {}, digits(score)),
    );
  }
}
