import { button, element, make, onSubmit, refill, setText } from './dom.js';
import { read } from './fields.js';

/** @import { Client } from './sdk/index.js' */
/** @import { Ask } from './calls.js' */
/** @import { Listing } from './fields.js' */

/** @param {Ask} ask */
export function setUpHub(ask) {
  const name = element('new-name', HTMLInputElement);
  const code = element('party-code', HTMLInputElement);

  onSubmit('create-room', async () => {
    const capacity = Number(element('new-capacity', HTMLSelectElement).value);
    if (await ask('CreateRoom', { name: name.value, capacity })) name.value = '';
  });
  onSubmit('join-party', async () => {
    if (await ask('JoinParty', { code: code.value })) code.value = '';
  });
  button('form-party').onclick = () => ask('FormParty');
  element('hub', HTMLElement).onclick = ({ target }) => {
    const { quick, page, room } = target instanceof HTMLButtonElement ? target.dataset : {};
    if (quick) ask('QuickMatch', { capacity: Number(quick) });
    if (page) ask('BrowseRooms', { page: Number(page) });
    if (room) ask('JoinRoom', { room: BigInt(room) });
  };
}

/** @param {Client} client */
export function showHub({ account, watched }) {
  setText('own-name', read(account, 'Lobby', 'nickname') ?? '');
  const played = read(account, 'Record', 'played') ?? 0;
  const won = read(account, 'Record', 'won') ?? 0;
  setText('record', played > 0 ? `${played} played, ${won} won` : 'No matches yet');
  const last = read(account, 'Record', 'last');
  refill('last-result', [last], () => {
    if (!last) return [];
    if (last.winners.length === 0) return [`${last.room} ended with no winner.`];
    return [
      make('b', { className: last.won ? 'won' : 'lost' }, last.won ? 'Victory' : 'Defeat'),
      ` in ${last.room}. ${last.winners.join(' and ')} won.`,
    ];
  });

  const page = read(account, 'Lobby', 'page') ?? 0;
  const list = [...watched.values()].find((entity) => read(entity, 'RoomList', 'page') === page);
  // A page that has become empty reports 0 pages, but the page on show must still count.
  const pages = Math.max(read(list, 'RoomList', 'pages') ?? 0, page + 1);
  setText('page', `Page ${page + 1} of ${pages}`);
  setPageButton('page-back', page - 1, pages);
  setPageButton('page-next', page + 1, pages);
  const rooms = Object.entries(read(list, 'RoomList', 'rooms') ?? {}).sort(([a], [b]) => Number(a) - Number(b));
  refill('rooms', rooms, () =>
    rooms.length > 0 ? rooms.map(row) : [make('li', { className: 'empty' }, 'No rooms here. Create one below.')],
  );
}

/** @param {string} id @param {number} page @param {number} pages */
function setPageButton(id, page, pages) {
  button(id).dataset.page = String(page);
  button(id).disabled = page < 0 || page >= pages;
}

/** @param {[string, Listing]} entry */
function row([id, { name, host, players, capacity, playing }]) {
  let label = 'Join';
  if (playing) label = 'Playing';
  else if (players >= capacity) label = 'Full';

  const join = make('button', { id: `join-${id}`, disabled: label !== 'Join' }, label);
  join.dataset.room = id;
  return make(
    'li',
    {},
    make('b', { title: name }, name),
    make('span', { className: 'muted', title: host }, host),
    make('span', {}, `${players}/${capacity}`),
    join,
  );
}
