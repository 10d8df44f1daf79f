import { assignColours } from '../colours.js';
import { html, update } from '../dom.js';
import { byName, count, counted, shortShard, sum } from '../format.js';
import { basePatches, changeItem, legend, spaceTile } from '../map/overview.js';
import { Stage } from '../map/stage.js';
import { card, empty, faint, figures, heading, searchBox } from '../widgets.js';

/** @import { Tracked } from '../map/fleet.js' */
/** @import { Page } from '../shell.js' */
/** @import { Pod, Shard, Survey } from '../types.js' */

const TILES_MAX = 60;
/** The list of pods is fetched less often than the shards, because it queries every gate and seldom changes. */
const ROUNDS_PER_POD_LIST = 3;

/** @param {Map<string, Tracked[]>} spaces */
function busiest(spaces) {
  const entities = (/** @type {Tracked[]} */ cells) => sum(cells, (cell) => cell.entities);
  return [...spaces].sort(([, a], [, b]) => b.length - a.length || entities(b) - entities(a))[0]?.[0] ?? '';
}

/** @param {Tracked[]} cells @param {Survey[]} surveys */
function describe(cells, surveys) {
  if (cells.length === 0) return 'It is not running.';
  const marks = surveys.flatMap(({ entities }) => entities);
  const total = sum(surveys, (it) => it.total);
  return [
    `${counted(cells.length, 'cell')} on ${counted(new Set(cells.map(({ owner }) => owner)).size, 'pod')}`,
    counted(total, 'entity', 'entities') + (marks.length < total ? ` (${count(marks.length)} drawn)` : ''),
    counted(marks.filter(({ player }) => player).length, 'player'),
  ].join(' · ');
}

/** @type {Page} */
export function mapPage({ session, query, signal, get, watch, remember }) {
  const { fleet } = session;
  const stage = new Stage(signal);
  const totals = html('dl', { class: 'figures' });
  const title = html('h2', {}, 'Loading…');
  const facts = faint('');
  const tiles = html('div', { id: 'spaces' });
  const bases = html('div', { id: 'bases', 'aria-hidden': 'true' });
  const key = html('div', { id: 'legend' });
  const changes = html('ol', { id: 'changes', tabindex: 0 });
  const filter = searchBox('Filter spaces', { oninput: () => draw() });
  let space = query.get('space') ?? '';
  let round = 0;
  let highlighted = '';
  /** @type {Pod[]} */
  let pods = [];

  /** @param {string} name */
  function choose(name) {
    if (name === space) return;
    space = name;
    remember('space', name);
    stage.clear();
    update(facts, name && 'Loading…');
  }

  function highlight(pod = '') {
    highlighted = pod;
    for (const it of board.querySelectorAll('[data-pod]')) {
      it.toggleAttribute('data-dim', pod !== '' && it.getAttribute('data-pod') !== pod);
    }
  }

  function draw() {
    const { spaces, baseShards } = fleet;
    const shards = [...[...spaces.values()].flat(), ...baseShards];
    const found = [...spaces]
      .filter(([name]) => name.toLowerCase().includes(filter.value.trim().toLowerCase()))
      .sort(([a], [b]) => Number(a.includes('#')) - Number(b.includes('#')) || byName(a, b));
    const tile = (/** @type {[string, Tracked[]]} */ [name, cells]) =>
      spaceTile(name, cells, name === space, () => {
        choose(name);
        draw();
        stage.element.scrollIntoView({ block: 'nearest' });
        session.refresh();
      });
    const left = found.length - TILES_MAX;
    const note = found.length === 0 ? 'No spaces.' : left > 0 && `${count(left)} more: use the filter.`;
    update(tiles, found.slice(0, TILES_MAX).map(tile), note && empty(note));

    update(title, shortShard(space) || 'No space is running');
    update(bases, basePatches(baseShards));
    update(key, legend(pods, shards, highlight));
    update(
      changes,
      fleet.changes.map(changeItem),
      fleet.changes.length === 0 &&
        html('li', { class: 'empty' }, 'Moves, splits and merges appear here as you watch.'),
    );

    const counts = {
      Players: count(sum(pods, ({ players }) => players ?? 0)),
      Entities: count(sum(shards, ({ entities }) => entities)),
      Spaces: count(spaces.size),
      Cells: count(shards.length - baseShards.length),
    };
    update(totals, figures(counts));
    highlight(highlighted);
  }

  watch(1000, async () => {
    /** @type {Shard[]} */
    const shards = await get('shards');
    const hasUnknownPod = shards.some(({ owner }) => pods.every(({ name }) => name !== owner));
    const isPodListDue = round % ROUNDS_PER_POD_LIST === 0;
    round++;
    if (isPodListDue || hasUnknownPod) {
      pods = await get('pods');
      assignColours(pods);
    }

    fleet.observe(shards, Date.now());
    if (!space) choose(busiest(fleet.spaces));
    stage.outline(fleet.spaces.get(space) ?? []);
    draw();

    // The operator may choose another space while this survey is under way.
    const asked = space;
    /** @type {Survey[]} */
    const surveys = asked ? (await get(`map?${new URLSearchParams({ space })}`)).cells : [];
    if (asked !== space) return;

    const cells = fleet.spaces.get(space) ?? [];
    stage.show(cells, surveys);
    update(facts, space && describe(cells, surveys));
    highlight(highlighted);
  });

  const hint = html(
    'p',
    { class: 'stage-key' },
    html('span', {}, html('i', { class: 'ringed' }), 'player'),
    html('span', {}, html('i'), 'other'),
  );
  const keys = html(
    'p',
    { class: 'keys hint' },
    'N and P choose an entity · Enter inspects · + and − zoom · arrows pan',
  );
  const board = html(
    'div',
    { id: 'board' },
    html(
      'div',
      { class: 'stack' },
      card([title, facts, hint], stage.element, keys),
      card([html('h2', {}, 'Spaces'), filter], tiles),
    ),
    html('div', { class: 'stack' }, card('Pods', key), card('Base shards', bases), card('Recent changes', changes)),
  );
  return [heading('Map', totals), board];
}
