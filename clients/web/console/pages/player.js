// Everything about one account, and all that support can do to it.
import { ban, banEnd, eraseAccount, exportAccount, kickButton, unban } from '../actions.js';
import { ApiError } from '../api.js';
import { auditTable } from '../audit-table.js';
import { html, update } from '../dom.js';
import { EntityView } from '../entity-view.js';
import { moment, sentence } from '../format.js';
import { LiveTrace } from '../live-trace.js';
import { Table } from '../table.js';
import { traceLink } from '../traces.js';
import {
  badge,
  card,
  entityLink,
  exactTime,
  fact,
  faint,
  foreign,
  href,
  options,
  particulars,
  relativeTime,
  searchBox,
} from '../widgets.js';

/** @import { Session } from '../session.js' */
/** @import { Page } from '../shell.js' */
/** @import { GameEvent, OwnedEntity, PlayerDetails, Redemption } from '../types.js' */

/** @param {Session} session @param {PlayerDetails} details */
function headline(session, { account, player, bans }) {
  const tools = [
    kickButton(session, player),
    session.button('Ban…', () => ban(session, player)),
    bans.length > 0 && session.button('Unban…', () => unban(session, account)),
    session.button('Export…', () => exportAccount(session, player)),
    session.button('Erase…', () => eraseAccount(session, player)),
  ];
  // With keys, the focus stays on its button when Unban comes or goes.
  for (const button of tools) {
    if (button) button.dataset.key = button.textContent ?? '';
  }
  return [
    html('h1', {}, player.name ? foreign(player.name) : 'Player with no name'),
    player.online ? badge('online', 'good') : badge('offline'),
    bans.length > 0 && badge('banned', 'bad'),
    html('span', { class: 'tools', 'data-key': 'tools' }, tools),
  ];
}

/** @param {Session} session @param {PlayerDetails} details */
function facts(session, { account, player, identities }) {
  const { address, region, gate, since, trace } = player;
  const logins = identities.map(({ issuer, subject }) => html('div', {}, foreign(subject), faint(` from ${issuer}`)));
  return [
    fact('Id', html('code', {}, account)),
    fact('Identities', logins.length > 0 ? logins : faint('None: a guest')),
    address && fact('Address', address, region && faint(` ${region}`)),
    gate && fact('Gate', gate),
    since && fact('Connected', relativeTime(since), ' ', traceLink(session.world, trace)),
  ];
}

/** @param {PlayerDetails['bans'][number]} ban */
const describeBan = ({ reason, since, until }) => [
  `Banned ${banEnd(until)}, since ${moment(since)}.`,
  ...(reason ? [' Reason: ', foreign(reason)] : []),
];

/** A game may put a player in control of an entity that the account does not own. @param {PlayerDetails} details */
function entitiesOf({ entities, player: { playing } }) {
  if (!playing || entities.some(({ id }) => id === playing)) return entities;
  return [...entities, { id: playing, kind: 'Avatar', name: null }];
}

/** The entity that support most likely asks about. @param {PlayerDetails} details */
function mainEntity({ account, entities, player: { playing } }) {
  if (playing && playing !== account) return playing;
  return entities.find(({ name }) => name)?.id ?? account;
}

/** @returns {Table<GameEvent>} */
function eventTable() {
  /** @type {Table<GameEvent>} */
  const table = new Table(
    (event) => `${event.at} ${event.name}`,
    [
      { title: 'Time', show: (event) => exactTime(event.at) },
      { title: 'Event', show: (event) => html('strong', {}, event.name) },
      { title: 'Entity', class: 'minor', show: (event) => entityLink(event.entity) },
      { title: 'Fields', class: 'prose', show: (event) => particulars(event.fields) },
    ],
  );
  table.element.classList.add('wrapping');
  return table;
}

/** @returns {Table<Redemption>} */
const giftTable = () =>
  new Table(
    (gift) => `${gift.at} ${gift.batch}`,
    [
      { title: 'Time', show: (gift) => exactTime(gift.at) },
      { title: 'Batch', class: 'prose', show: (gift) => html('strong', {}, gift.batch) },
    ],
  );

/** @param {Session} session */
function operateNote(session) {
  const note = session.scopeNote('operate', 'kick, ban, export or erase');
  const calls = session.namedCalls;
  note.append(calls.length > 0 ? ` It may make these admin calls: ${calls.join(', ')}.` : ' It may make no admin call.');
  return note;
}

/** @type {Page} */
export function playerPage({ session, item: account, query, signal, get, watch, remember }) {
  const top = html('header', { class: 'heading player' }, html('h1', {}, 'Player'), faint('Loading…'));
  const missing = html('p', { class: 'problem' });
  const banNotice = html('p', { class: 'problem' });
  const summary = html('dl', { class: 'facts' });
  const choices = html('div', { class: 'choices', role: 'group', 'aria-label': 'Entities' });
  const state = new EntityView(session, get);
  const events = eventTable();
  const oninput = () => {
    remember('event', eventFilter.value);
    session.refresh();
  };
  const eventFilter = searchBox('Event name', { value: query.get('event'), list: 'event-names', oninput });
  const suggestions = html('datalist', { id: 'event-names' });
  /** @type {Set<string>} */
  const seenEvents = new Set();
  const gifts = giftTable();
  const audit = auditTable(session);
  const body = html(
    'div',
    { class: 'stack', hidden: true },
    banNotice,
    operateNote(session),
    session.scopeNote('observe', 'trace'),
    card('Account', summary),
    new LiveTrace(session, account, signal).element,
    card('Entities', choices, state.element),
    card([html('h2', {}, 'Recent events'), faint('The newest 50'), eventFilter, suggestions], events.element),
    card([html('h2', {}, 'Redeemed gifts'), faint('The newest 50')], gifts.element),
    card([html('h2', {}, 'What operators did'), faint('The newest 50')], audit.element),
  );
  let chosen = query.get('entity');

  /** @param {OwnedEntity} entity @param {string | null} playing */
  function choice({ id, kind, name }, playing) {
    const onclick = () => {
      chosen = id;
      remember('entity', id);
      session.refresh();
    };
    const label = name ? [foreign(name), ' ', faint(kind)] : kind;
    const attributes = { onclick, 'data-key': id, 'aria-pressed': String(id === chosen) };
    return html('button', attributes, label, id === playing && [' ', badge('in play', 'good')]);
  }

  /** @param {GameEvent[]} found @param {string} eventName Empty for all events. */
  function showEvents(found, eventName) {
    for (const { name } of found) seenEvents.add(name);
    update(suggestions, options([...seenEvents].sort().map((name) => [name, name])));
    const whenEmpty = eventName
      ? `This player has no event named exactly “${eventName}”.`
      : 'The game has recorded no event of this player.';
    events.show(found, whenEmpty);
  }

  /** @param {PlayerDetails} details @param {string} eventName */
  async function show(details, eventName) {
    const entities = entitiesOf(details);
    if (!chosen || !entities.some(({ id }) => id === chosen)) chosen = mainEntity(details);

    update(top, headline(session, details));
    update(banNotice, details.bans.flatMap(describeBan));
    update(summary, facts(session, details));
    update(choices, ...entities.map((entity) => choice(entity, details.player.playing)));
    showEvents(details.events, eventName);
    gifts.show(details.gifts, 'This player has redeemed no gift code.');
    audit.show(details.audit, 'No operator has done anything to this player.');
    await state.load(chosen);
  }

  watch(3000, async () => {
    const eventName = eventFilter.value.trim();
    const filter = eventName && `?${new URLSearchParams({ event: eventName })}`;
    const answer = await get(`players/${account}${filter}`).catch((error) => {
      if (error instanceof ApiError && [400, 404].includes(error.status)) return error;
      throw error;
    });
    const isMissing = answer instanceof ApiError;
    body.hidden = isMissing;
    update(missing, isMissing && sentence(answer));
    if (isMissing) update(top, html('h1', {}, 'Player'), html('a', { href: href('players') }, 'Search for a player'));
    else await show(answer, eventName);
  });
  return [top, missing, body];
}
