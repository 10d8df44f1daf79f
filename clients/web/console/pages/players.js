import { ban, broadcast, kickButton } from '../actions.js';
import { html, update } from '../dom.js';
import { count, counted } from '../format.js';
import { Table } from '../table.js';
import { traceLink } from '../traces.js';
import { accountLink, badge, faint, foreign, heading, playerHref, relativeTime, searchBox } from '../widgets.js';

/** @import { Session } from '../session.js' */
/** @import { Page } from '../shell.js' */
/** @import { Player } from '../types.js' */
/** @typedef {{ total: number, incomplete: string | null, players: Player[] }} Found */

const LIMIT = 200;
const TYPING_MS = 200;

/** @param {Player} player */
function names({ account, name, names }) {
  const link = html('a', { href: playerHref(account) }, name ? foreign(name) : 'no name');
  const others = names.filter((other) => other !== name).flatMap((other) => [' · ', foreign(other)]);
  return [link, others.length > 0 && html('span', { class: 'faint' }, others)];
}

/** The API gives the subject only of a connected player. @param {Player} player */
function identity({ online, subject }) {
  if (subject) return foreign(subject);
  return online && faint('guest');
}

/** @param {Session} session @returns {Table<Player>} */
const playerTable = (session) =>
  new Table(
    (player) => player.account,
    [
      { title: 'Names', class: 'prose', show: names },
      { title: 'Status', show: ({ online }) => (online ? badge('online', 'good') : badge('offline')) },
      { title: 'Account', class: 'minor', show: (player) => accountLink(player.account) },
      { title: 'Identity', class: 'prose minor', show: identity },
      { title: 'Address', class: 'minor', show: ({ address, region }) => [address, region && faint(` ${region}`)] },
      { title: 'Connected', class: 'minor', show: ({ since }) => since && relativeTime(since) },
      {
        title: '',
        class: 'actions',
        show: (player) => [
          traceLink(session.world, player.trace),
          kickButton(session, player),
          session.button('Ban…', () => ban(session, player)),
        ],
      },
    ],
  );

/** @param {string} search @param {Found} found */
function summarize(search, { total, players }) {
  const isCut = players.length < total;
  const matches = counted(players.length, 'match', 'matches');
  // The server stops counting offline players just past the limit, so a cut search has no exact total.
  if (search) return isCut ? `The first ${matches}` : matches;
  return `${isCut ? `The newest ${count(players.length)} of ` : ''}${count(total)} connected`;
}

/** @type {Page} */
export function playersPage({ session, query, get, watch, remember }) {
  const table = playerTable(session);
  const summary = faint('');
  const warning = html('p', { class: 'warning', role: 'status' });

  let typing = 0;
  const oninput = () => {
    remember('search', box.value);
    clearTimeout(typing);
    typing = setTimeout(session.refresh, TYPING_MS);
  };
  const box = searchBox('Name, id, identity or address', { value: query.get('search'), oninput });

  watch(3000, async () => {
    const search = box.value.trim();
    /** @type {Found} */
    const found = await get(`players?${new URLSearchParams({ search, limit: String(LIMIT) })}`);
    const whenEmpty = search
      ? 'No player matches. An offline player is found by the start of a name, or by a whole account id.'
      : 'Nobody is connected. Search by name to find players who are offline.';
    table.show(found.players, whenEmpty);
    update(summary, summarize(search, found));
    update(warning, found.incomplete && `This list may be incomplete: ${found.incomplete}`);
  });

  const announce = session.button('Broadcast…', () => broadcast(session));
  const note = session.scopeNote('operate', 'kick, ban or broadcast');
  return [heading('Players', summary, box, announce), html('div', { class: 'stack' }, note, warning, table.element)];
}
