import { ban, unban } from '../actions.js';
import { update } from '../dom.js';
import { count } from '../format.js';
import { Table } from '../table.js';
import { accountLink, faint, foreign, heading, isId, relativeTime, searchBox } from '../widgets.js';

/** @import { Page } from '../shell.js' */
/** @import { Ban } from '../types.js' */

/** The API lists at most this many bans. */
const BANS_MAX = 1000;

/** @type {Page} */
export function bansPage({ session, get, watch }) {
  /** @type {Ban[]} */
  let bans = [];
  /** @type {Table<Ban>} */
  const table = new Table(
    (it) => it.target,
    [
      { title: 'Account or address', show: ({ target }) => (isId(target) ? accountLink(target) : target) },
      { title: 'Reason', class: 'prose', show: (it) => foreign(it.reason) },
      { title: 'By', class: 'minor', show: (it) => it.by, order: (it) => it.by },
      { title: 'Since', class: 'minor', show: (it) => relativeTime(it.since), order: (it) => it.since },
      {
        title: 'Ends',
        show: ({ until }) => (until ? relativeTime(until) : 'never'),
        order: (it) => it.until ?? 'never',
      },
      { title: '', class: 'actions', show: (it) => session.button('Unban…', () => unban(session, it.target)) },
    ],
  );
  const summary = faint('');
  const draw = () => {
    const text = box.value.trim().toLowerCase();
    const found = bans.filter((it) => `${it.target} ${it.reason} ${it.by}`.toLowerCase().includes(text));
    table.show(found, text ? 'No ban matches.' : 'Nobody is banned.');
    update(summary, bans.length >= BANS_MAX && 'The newest ', `${count(bans.length)} in force`);
  };
  const box = searchBox('Filter bans', { oninput: draw });
  watch(5000, async () => {
    bans = await get('bans');
    draw();
  });
  const add = session.button('Ban…', () => ban(session));
  return [heading('Bans', summary, box, add), table.element];
}
