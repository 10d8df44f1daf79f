import { drain, undoDrain } from '../actions.js';
import { colourOf, assignColours } from '../colours.js';
import { html, update } from '../dom.js';
import { count, sum } from '../format.js';
import { Table } from '../table.js';
import { badge, faint, figures, heading, href, meter, podChip } from '../widgets.js';

/** @import { Page } from '../shell.js' */
/** @import { Pod } from '../types.js' */

/** @param {Pod} pod */
const isHost = ({ service }) => service === 'base' || service === 'game-cell';

/** @param {Pod} pod Only a gate has players, so a gate without a count has failed to answer. */
function playerCount({ players, service }) {
  if (players !== null) return count(players);
  return service === 'gate' ? badge('no answer', 'bad') : undefined;
}

/** @type {Page} */
export function podsPage({ session, get, watch }) {
  const totals = html('dl', { class: 'figures' });
  /** @type {Table<Pod>} */
  const table = new Table(
    (pod) => `${pod.name} ${pod.address}`,
    [
      { title: 'Pod', show: (pod) => podChip(pod.name), order: (pod) => pod.name },
      { title: 'Service', class: 'minor', show: (pod) => pod.service, order: (pod) => pod.service },
      { title: 'State', show: (pod) => (pod.draining ? badge('draining', 'warn') : badge('serving', 'good')) },
      { title: 'Version', class: 'minor', show: (pod) => pod.version },
      { title: 'Address', class: 'minor', show: (pod) => faint(pod.address) },
      {
        title: 'Players',
        class: 'number minor',
        show: playerCount,
        order: (pod) => pod.players ?? -1,
      },
      {
        title: 'Shards',
        class: 'number',
        show: (pod) => isHost(pod) && html('a', { href: href('shards', { search: pod.name }) }, count(pod.shards)),
        order: (pod) => pod.shards,
      },
      {
        title: 'Entities',
        class: 'number minor',
        show: (pod) => isHost(pod) && count(pod.entities),
        order: (pod) => pod.entities,
      },
      {
        title: 'Load, of a core',
        class: 'number minor',
        show: (pod) => isHost(pod) && meter(pod.load, colourOf(pod.name)),
        order: (pod) => pod.load,
      },
      {
        title: '',
        class: 'actions',
        show: (pod) =>
          pod.draining
            ? session.button('Undo drain', () => undoDrain(session, pod))
            : session.button('Drain…', () => drain(session, pod)),
      },
    ],
  );
  watch(2000, async () => {
    /** @type {Pod[]} */
    const pods = await get('pods');
    assignColours(pods);
    table.show(pods, 'No pods.');
    const draining = pods.filter((pod) => pod.draining).length;
    const cores = sum(pods, (pod) => pod.load);
    update(totals, figures({ Pods: count(pods.length), Draining: count(draining), 'Cores busy': cores.toFixed(2) }));
  });
  return [heading('Pods', totals), table.element];
}
