// The frame around the pages: which one is open, and whether its data is fresh.
import { ApiError } from './api.js';
import { byId, html, svg, update } from './dom.js';
import { clock, sentence } from './format.js';
import { adminCallsPage } from './pages/admin-calls.js';
import { auditPage } from './pages/audit.js';
import { bansPage } from './pages/bans.js';
import { callsPage } from './pages/calls.js';
import { entityPage } from './pages/entity.js';
import { giftsPage } from './pages/gifts.js';
import { mapPage } from './pages/map.js';
import { playerPage } from './pages/player.js';
import { playersPage } from './pages/players.js';
import { podsPage } from './pages/pods.js';
import { shardsPage } from './pages/shards.js';
import { statsPage } from './pages/stats.js';
import { tablesPage } from './pages/tables.js';
import { ticksPage } from './pages/ticks.js';
import { tokensPage } from './pages/tokens.js';
import { poll } from './poll.js';
import { badge, href } from './widgets.js';

/** @import { Session } from './session.js' */

/**
 * @typedef {object} Visit
 * @property {Session} session
 * @property {string} item What follows the page's name in the address, as the account does in `#/players/ACCOUNT`.
 * @property {URLSearchParams} query
 * @property {AbortSignal} signal Aborts when the page is left.
 * @property {(path: string) => Promise<any>} get
 * @property {(pauseMs: number, read: () => Promise<void>) => void} watch Starts the page's one poll.
 * @property {(name: string, value: string) => void} remember Puts a choice in the address, for links and reloads.
 *
 * @typedef {(visit: Visit) => Node[]} Page
 *
 * @typedef {object} Route
 * @property {string} name
 * @property {string} title
 * @property {Page} open
 * @property {Page} [openItem] Opens in place of `open` if the address names an item.
 * @property {string} [scope]
 * @property {boolean} [isFirstOfGroup]
 */

/** @type {Route[]} */
const PAGES = [
  { name: 'map', title: 'Map', open: mapPage },
  { name: 'pods', title: 'Pods', open: podsPage },
  { name: 'shards', title: 'Shards', open: shardsPage },
  { name: 'ticks', title: 'Tick time', open: ticksPage },
  { name: 'calls', title: 'Calls', open: callsPage },
  { name: 'players', title: 'Players', open: playersPage, openItem: playerPage, isFirstOfGroup: true },
  { name: 'bans', title: 'Bans', open: bansPage },
  { name: 'entity', title: 'Inspector', open: entityPage },
  { name: 'admin', title: 'Admin calls', open: adminCallsPage },
  { name: 'gifts', title: 'Gift codes', open: giftsPage },
  { name: 'tables', title: 'Tables', open: tablesPage },
  { name: 'stats', title: 'Statistics', open: statsPage },
  { name: 'audit', title: 'Audit log', open: auditPage, isFirstOfGroup: true },
  { name: 'tokens', title: 'Tokens', open: tokensPage, scope: 'tokens' },
];

/** @param {Session} session @param {AbortSignal} signal Aborts at the sign-out. */
export function openShell(session, signal) {
  let visit = new AbortController();
  const route = () => {
    visit.abort();
    visit = new AbortController();
    closeDialogs();
    openPage(session, visit.signal);
  };

  addEventListener('hashchange', route, { signal });
  addEventListener('keydown', focusSearch, { signal });
  byId('skip').onclick = () => byId('page').focus();
  signal.addEventListener('abort', () => {
    visit.abort();
    closeDialogs();
    byId('shell').hidden = true;
    for (const id of ['page', 'toasts']) byId(id).replaceChildren();
  });

  byId('shell').hidden = false;
  route();
}

function closeDialogs() {
  for (const dialog of document.querySelectorAll('dialog')) dialog.close();
}

/** @param {KeyboardEvent} event */
function focusSearch(event) {
  const isTyping = event.target instanceof Element && event.target.closest('input, textarea, select, dialog');
  const box = byId('page').querySelector('input[type=search]');
  if (event.key !== '/' || event.ctrlKey || event.metaKey || isTyping || !(box instanceof HTMLInputElement)) return;
  event.preventDefault();
  box.focus();
  box.select();
}

/** @param {Session} session @param {AbortSignal} signal */
function openPage(session, signal) {
  const [, name, item = '', search] = location.hash.match(/^#\/(\w*)\/?(\w*)\??(.*)/) ?? [];
  const pages = PAGES.filter(({ scope }) => !scope || session.may(scope));
  const page = pages.find((it) => it.name === name) ?? pages[0];
  const open = (item && page.openItem) || page.open;
  const path = open === page.open ? page.name : `${page.name}/${item}`;
  const query = new URLSearchParams(search);

  const links = pages.map((it) =>
    html(
      'a',
      { href: href(it.name), 'aria-current': it === page && 'page', class: it.isFirstOfGroup && 'first' },
      svg('svg', { 'aria-hidden': 'true' }, svg('use', { href: `icons.svg#${it.name}` })),
      it.title,
    ),
  );
  update(byId('nav'), links);
  document.title = `${page.title} · ${session.world.game} · Cellmesh`;

  let ownHash = location.hash;
  let freshMs = 0;
  /** @param {unknown} [error] */
  const report = (error) => {
    if (!error) freshMs = Date.now();
    showState(session, error, freshMs);
    if (error && !(error instanceof ApiError)) reportError(error);
  };
  showState(session, undefined, 0);

  const content = open({
    session,
    item,
    query,
    signal,
    get: (path) => session.api.get(path, signal),
    watch: (pauseMs, read) => (session.refresh = poll({ pauseMs, signal, report }, read)),
    remember(name, value) {
      if (value) query.set(name, value);
      else query.delete(name);
      // A link changes the address a moment before `hashchange` ends this page. Do not overwrite that new address.
      if (signal.aborted || location.hash !== ownHash) return;
      history.replaceState(null, '', href(path, Object.fromEntries(query)));
      ownHash = location.hash;
    },
  });

  byId('page').replaceChildren(...content);
  byId('page').focus({ preventScroll: true });
  byId('nav').querySelector('[aria-current]')?.scrollIntoView({ block: 'nearest', inline: 'nearest' });
  scrollTo(0, 0);
}

/** @param {Session} session @param {unknown} error @param {number} freshMs When the page's data was read, or 0. */
function showState(session, error, freshMs) {
  const { game, versions, operator } = session.world;
  const age = freshMs ? ` What is shown is from ${clock(freshMs)}.` : '';

  update(byId('trouble'), Boolean(error) && `${sentence(error)}${age} Trying again…`);
  update(byId('connection'), connectionLabel(error));
  update(byId('game'), `${game} ${versions.join(', ')}`);
  update(byId('operator'), html('span', {}, operator), !session.may('operate') && badge(limitLabel(session), 'warn'));
  byId('shell').classList.toggle('stale', Boolean(error));
}

/** What a token without `operate` may do. @param {Session} session */
function limitLabel(session) {
  const rights = ['Read'];
  if (session.may('observe')) rights.push('observe');
  if (session.namedCalls.length > 0) rights.push('call');
  return rights.length > 1 ? rights.join(', ') : 'Read only';
}

/** @param {unknown} error From the last poll. */
function connectionLabel(error) {
  if (!error) return 'Live';
  return error instanceof ApiError && error.status === 0 ? 'Unreachable' : 'Failing';
}
