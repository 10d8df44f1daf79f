import { ban, broadcast, kick } from '../actions.js';
import { update } from '../dom.js';
import { count, counted } from '../format.js';
import { Table } from '../table.js';
import { traceLink } from '../traces.js';
import { entityLink, faint, foreign, heading, relativeTime, searchBox } from '../widgets.js';

/** @import { Page } from '../shell.js' */
/** @import { Player } from '../types.js' */

const LIMIT = 200;
const TYPING_MS = 200;

/** @type {Page} */
export function playersPage({ session, query, get, watch, remember }) {
  /** @type {Table<Player>} */
  const table = new Table(
    (player) => player.account,
    [
      { title: 'Name', class: 'prose', show: ({ name }) => (name ? foreign(name) : faint('no name')) },
      { title: 'Playing', show: (player) => entityLink(player.playing) },
      { title: 'Account', class: 'minor', show: (player) => entityLink(player.account) },
      { title: 'Identity', class: 'prose minor', show: ({ subject }) => (subject ? foreign(subject) : faint('guest')) },
      { title: 'Address', class: 'minor', show: ({ address, region }) => [address, region && faint(` ${region}`)] },
      { title: 'Gate', class: 'minor', show: (player) => player.gate },
      { title: 'Connected', class: 'minor', show: (player) => relativeTime(player.since) },
      {
        title: '',
        class: 'actions',
        show: (player) => [
          traceLink(session.world, player.trace),
          session.button('Kick…', () => kick(session, player)),
          session.button('Ban…', () => ban(session, player)),
        ],
      },
    ],
  );
  let typing = 0;
  const oninput = () => {
    remember('search', box.value);
    clearTimeout(typing);
    typing = setTimeout(session.refresh, TYPING_MS);
  };
  const box = searchBox('Name, id, identity or address', { value: query.get('search'), oninput });
  const summary = faint('');
  watch(3000, async () => {
    const search = box.value.trim();
    /** @type {{ total: number, players: Player[] }} */
    const { total, players } = await get(`players?${new URLSearchParams({ search, limit: String(LIMIT) })}`);
    table.show(players, search ? 'No connected player matches.' : 'Nobody is connected.');
    const all = search ? counted(total, 'match', 'matches') : `${count(total)} connected`;
    update(summary, players.length < total && `The newest ${count(players.length)} of `, all);
  });
  const announce = session.button('Broadcast…', () => broadcast(session));
  return [heading('Players', summary, box, announce), table.element];
}
