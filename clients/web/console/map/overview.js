// The small pictures around the stage.
import { colourOf } from '../colours.js';
import { html } from '../dom.js';
import { byName, clock, count, counted, percent, shortShard, sum } from '../format.js';
import { badge, faint, href, meter, podChip } from '../widgets.js';
import { edges } from './fleet.js';

/** @import { Pod } from '../types.js' */
/** @import { Change, Tracked } from './fleet.js' */

const OUTER_METRES_MIN = 60;

/** @param {Tracked} shard @param {Record<string, string>} [style] */
const patch = ({ name, owner, news, isAway }, style) => ({
  class: `patch ${news ? 'changed' : ''} ${isAway ? 'away' : ''}`,
  'data-key': name,
  'data-pod': owner,
  title: `${name} on ${isAway ? 'no pod' : owner}`,
  style: { '--pod': colourOf(owner), ...style },
});

/** The outer cells have no bounds, so each is drawn about as wide as the borders lie apart. */
function scaleOf(/** @type {number[]} */ borders) {
  const finite = borders.filter(Number.isFinite);
  const [least, most] = finite.length > 0 ? [Math.min(...finite), Math.max(...finite)] : [0, 0];
  const margin = Math.max((most - least) * 0.8, OUTER_METRES_MIN);
  return (/** @type {number} */ edge) =>
    Math.min(Math.max((edge - least + margin) / (most - least + 2 * margin), 0), 1);
}

/** @param {string} name @param {Tracked[]} cells @param {boolean} isChosen @param {() => void} onclick */
export function spaceTile(name, cells, isChosen, onclick) {
  const boxes = cells.map(({ area }) => edges(area));
  const x = scaleOf(boxes.flatMap(([left, , right]) => [left, right]));
  const z = scaleOf(boxes.flatMap(([, top, , bottom]) => [top, bottom]));
  const patches = boxes.map(([left, top, right, bottom], index) => {
    const inset = [z(top), 1 - x(right), 1 - z(bottom), x(left)].map(percent).join(' ');
    return html('i', patch(cells[index], { inset }));
  });
  const entities = sum(cells, (cell) => cell.entities);
  return html(
    'button',
    { class: 'space', 'data-key': name, 'aria-pressed': String(isChosen), title: name, onclick },
    html('span', { class: 'thumb', 'aria-hidden': 'true' }, patches),
    html('strong', {}, shortShard(name)),
    html('small', {}, counted(entities, 'entity', 'entities')),
  );
}

/** These links take no focus, since the table of shards offers the same to a keyboard. @param {Tracked[]} shards */
export const basePatches = (shards) =>
  shards
    .toSorted((a, b) => byName(a.name, b.name))
    .map((shard) => html('a', { ...patch(shard), href: href('shards', { search: shard.name }), tabindex: -1 }));

/** @param {Pod[]} pods @param {Tracked[]} shards @param {(pod?: string) => void} highlight */
export function legend(pods, shards, highlight) {
  const hosts = ['game-cell', 'base'].flatMap((service) => pods.filter((pod) => pod.service === service));
  return hosts.map(({ name, service, draining }) => {
    const held = shards.filter(({ owner, isAway }) => owner === name && !isAway);
    const on = () => highlight(name);
    const off = () => highlight();
    const handlers = { onpointerenter: on, onfocus: on, onpointerleave: off, onblur: off };
    const holds = `${counted(held.length, service === 'base' ? 'shard' : 'cell')} · ${count(sum(held, (it) => it.entities))} entities`;
    return html(
      'a',
      { 'data-key': name, href: href('shards', { search: name }), ...handlers },
      podChip(name),
      meter(
        sum(held, ({ load }) => load),
        colourOf(name),
      ),
      html('small', {}, holds, draining && badge('draining', 'warn')),
    );
  });
}

/** @param {Change} change */
export const changeItem = ({ id, atMs, isLate, verb, what, from, to }) =>
  html(
    'li',
    { 'data-key': id },
    html('span', {}, html('strong', {}, what), ` ${verb} `),
    html('time', {}, isLate && 'before ', clock(atMs)),
    html('small', {}, from && from !== to ? [podChip(from), faint(' → ')] : faint('on '), to && podChip(to)),
  );
