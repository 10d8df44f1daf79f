import { ApiError } from '../api.js';
import { callButton } from '../call.js';
import { assignColours } from '../colours.js';
import { html, update } from '../dom.js';
import { duration, sentence } from '../format.js';
import { entityTracesLink } from '../traces.js';
import { Tree } from '../tree.js';
import { badge, card, empty, faint, heading, href, podChip, relativeTime, searchBox } from '../widgets.js';

/** @import { Child } from '../dom.js' */
/** @import { Page } from '../shell.js' */
/** @import { Entity, Part, Timer, World } from '../types.js' */

/** @param {string} term @param {(Child | Child[])[]} value */
const fact = (term, ...value) => html('div', {}, html('dt', {}, term), html('dd', {}, ...value));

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

/** @type {Page} */
export function entityPage({ session, query, get, watch }) {
  const wanted = query.get('id') ?? '';
  const box = searchBox('Id, service or KIND:NAME', { value: wanted, class: 'wide', required: true });
  /** @param {SubmitEvent} event */
  const onsubmit = (event) => {
    event.preventDefault();
    location.hash = href('entity', { id: box.value.trim() });
  };
  const top = heading('Inspector', html('form', { onsubmit }, box, html('button', {}, 'Inspect')));
  if (!wanted) {
    // The empty page has no data to refresh. It polls so that a revoked token or a lost pod still shows.
    watch(15_000, async () => {
      session.world = await get('world');
    });
    const help = 'Give an entity’s 32 hex digits, a service’s kind, or KIND:NAME. Or click one on the map.';
    return [top, html('div', { class: 'card' }, empty(help))];
  }

  const summary = html('div', { id: 'subject' }, faint('Loading…'));
  const cards = Object.entries({ base: new PartCard(), cell: new PartCard() });
  let hasColours = false;
  watch(2000, async () => {
    if (!hasColours) assignColours(await get('pods'));
    hasColours = true;
    try {
      /** @type {Entity} */
      const { id, kind, parts } = await get(`entities/${encodeURIComponent(wanted)}`);
      const calls = session.world.calls.filter((call) => call.kind === kind).map((it) => callButton(session, it, id));
      update(summary, html('h2', {}, kind), html('code', {}, id), html('span', { class: 'tools' }, calls));
      for (const [name, view] of cards) {
        const found = parts.find(({ part }) => part === name);
        view.show(session.world, id, found);
      }
    } catch (error) {
      if (!(error instanceof ApiError) || error.status !== 404) throw error;
      update(summary, html('p', { class: 'problem' }, sentence(error)));
      for (const [, view] of cards) view.show(session.world, wanted, undefined);
    }
  });
  return [top, summary, html('div', { class: 'columns' }, ...cards.map(([, view]) => view.element))];
}
