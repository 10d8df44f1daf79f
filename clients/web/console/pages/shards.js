import { move } from '../actions.js';
import { colourOf, assignColours } from '../colours.js';
import { html, update } from '../dom.js';
import { byName, count, counted } from '../format.js';
import { Table } from '../table.js';
import { badge, faint, heading, href, meter, podChip, searchBox } from '../widgets.js';

/** @import { Page } from '../shell.js' */
/** @import { Area, Pod, Shard } from '../types.js' */

/** @param {Area} area */
function areaText([minX, minZ, maxX, maxZ]) {
  const range = (/** @type {string} */ axis, /** @type {number | null} */ low, /** @type {number | null} */ high) => {
    if (low === null) return high === null ? [] : `${axis} < ${Math.round(high)}`;
    return high === null ? `${axis} ≥ ${Math.round(low)}` : `${Math.round(low)} ≤ ${axis} < ${Math.round(high)}`;
  };
  return [range('x', minX, maxX), range('z', minZ, maxZ)].flat().join(', ');
}

/** An exact match hides the partial ones. Otherwise a search for `base/1` would also find `base/10`. */
function search(/** @type {Shard[]} */ shards, /** @type {string} */ text) {
  const exact = shards.filter(({ name, owner, space }) => [name, owner, space].includes(text));
  const mentions = (/** @type {Shard} */ it) => `${it.name} ${it.owner}`.toLowerCase().includes(text.toLowerCase());
  return exact.length > 0 ? exact : shards.filter(mentions);
}

/** @type {Page} */
export function shardsPage({ session, query, get, watch, remember }) {
  /** @type {Shard[]} */
  let shards = [];
  /** @type {Pod[]} */
  let pods = [];
  /** @type {Table<Shard>} */
  const table = new Table(
    (shard) => shard.name,
    [
      {
        title: 'Shard',
        class: 'prose',
        show: ({ name, space, pinned }) => [
          space ? html('a', { href: href('map', { space }) }, name) : name,
          ' ',
          pinned && badge('pinned'),
        ],
        order: (shard) => shard.name,
      },
      { title: 'Pod', show: (shard) => podChip(shard.owner), order: (shard) => shard.owner },
      { title: 'Area', class: 'minor', show: ({ area }) => area && faint(areaText(area)) },
      { title: 'Version', class: 'minor', show: (shard) => shard.version, order: (shard) => shard.version },
      {
        title: 'Tables',
        class: 'minor',
        show: ({ tables }) => tables && html('code', { title: tables }, tables.slice(0, 8)),
      },
      { title: 'Epoch', class: 'number minor', show: (shard) => String(shard.epoch), order: (shard) => shard.epoch },
      { title: 'Entities', class: 'number minor', show: (it) => count(it.entities), order: (it) => it.entities },
      {
        title: 'Load',
        class: 'number minor',
        show: (it) => meter(it.load, colourOf(it.owner)),
        order: (it) => it.load,
      },
      { title: '', class: 'actions', show: (shard) => session.button('Move…', () => move(session, shard, pods)) },
    ],
  );
  const total = faint('');
  const draw = () => {
    const found = search(shards, box.value.trim());
    table.show(found, 'No shard matches.');
    update(total, found.length < shards.length && `${count(found.length)} of `, counted(shards.length, 'shard'));
  };
  const oninput = () => {
    remember('search', box.value);
    draw();
  };
  const box = searchBox('Filter by shard or pod', { value: query.get('search'), oninput });
  watch(2000, async () => {
    pods = await get('pods');
    assignColours(pods);

    shards = await get('shards');
    shards.sort((a, b) => Number(!a.space) - Number(!b.space) || byName(a.name, b.name));
    draw();
  });
  return [heading('Shards', total, box), table.element];
}
