import { ApiError } from './api.js';
import { callButton } from './call.js';
import { assignColours } from './colours.js';
import { html, update } from './dom.js';
import { duration, sentence } from './format.js';
import { entityTracesLink } from './traces.js';
import { Tree } from './tree.js';
import { badge, card, fact, faint, href, podChip, relativeTime } from './widgets.js';

/** @import { Session } from './session.js' */
/** @import { Visit } from './shell.js' */
/** @import { Entity, Part, Timer, World } from './types.js' */

/** @param {Timer} timer */
const timerItem = ({ call, due, period }) =>
  html(
    'li',
    {},
    html('code', {}, call ?? 'unnamed'),
    due && relativeTime(due),
    faint(period ? `every ${duration(period)}` : 'once'),
  );

/** The base part or the cell part. */
class PartCard {
  #title = html('h2');
  #tools = html('span', { class: 'tools' });
  #facts = html('dl', { class: 'facts' });
  #timers = html('div', { class: 'timers' });
  #tree = new Tree();
  element = card([this.#title, this.#tools], this.#facts, this.#tree.element, this.#timers);

  constructor() {
    this.element.hidden = true;
  }

  /** @param {World} world @param {string} id @param {Part | undefined} found */
  show(world, id, found) {
    this.element.hidden = !found;
    if (!found) return;
    const { part, shard, pod, live, position, components, timers } = found;
    update(this.#title, part === 'base' ? 'Base part' : 'Cell part', live ? badge('live', 'good') : badge('at rest'));
    update(this.#tools, entityTracesLink(world, id, part === 'base' ? 'base' : 'game-cell'));
    update(
      this.#facts,
      fact('Shard', html('a', { href: href('shards', { search: shard }) }, shard)),
      fact('Pod', podChip(pod)),
      position && fact('Position', position.map((axis) => axis.toFixed(2)).join(', ')),
    );
    this.#tree.show(components);
    update(
      this.#timers,
      html('h3', {}, 'Timers'),
      timers.length > 0 ? html('ul', {}, timers.map(timerItem)) : faint('None.'),
    );
  }
}

/** An entity's state, with the admin calls of its kind. */
export class EntityView {
  #summary = html('div', { id: 'subject' }, faint('Loading…'));
  #base = new PartCard();
  #cell = new PartCard();
  element = html('div', {}, this.#summary, html('div', { class: 'columns' }, this.#base.element, this.#cell.element));
  #session;
  #get;
  #hasColours = false;

  /** @param {Session} session @param {Visit['get']} get */
  constructor(session, get) {
    this.#session = session;
    this.#get = get;
  }

  /** @param {string} wanted An id, a service's kind, or `KIND:NAME`. */
  async load(wanted) {
    if (!this.#hasColours) assignColours(await this.#get('pods'));
    this.#hasColours = true;

    try {
      this.#show(await this.#get(`entities/${encodeURIComponent(wanted)}`));
    } catch (error) {
      if (!(error instanceof ApiError) || error.status !== 404) throw error;
      update(this.#summary, html('p', { class: 'problem' }, sentence(error)));
      this.#showParts(wanted, []);
    }
  }

  /** @param {Entity} entity */
  #show({ id, kind, parts }) {
    const calls = this.#session.world.calls.filter((call) => call.kind === kind);
    const buttons = calls.map((call) => callButton(this.#session, call, id));
    update(this.#summary, html('h2', {}, kind), html('code', {}, id), html('span', { class: 'tools' }, buttons));
    this.#showParts(id, parts);
  }

  /** @param {string} id @param {Part[]} parts */
  #showParts(id, parts) {
    const find = (/** @type {string} */ name) => parts.find(({ part }) => part === name);
    this.#base.show(this.#session.world, id, find('base'));
    this.#cell.show(this.#session.world, id, find('cell'));
  }
}
