import { ask, openDialog } from '../dialog.js';
import { html } from '../dom.js';
import { Table } from '../table.js';
import { badge, faint, field, heading, relativeTime } from '../widgets.js';

/** @import { Session } from '../session.js' */
/** @import { Page } from '../shell.js' */
/** @import { Token } from '../types.js' */

/** @param {Session} session */
function create(session) {
  const name = html('input', { required: true, maxlength: 64, spellcheck: 'false' });
  const calls = [...new Set(session.world.calls.map((call) => call.name))];
  const choices = [
    ['read', 'look at everything'],
    ['operate', 'look, and change anything but tokens'],
    ['observe', 'look, and trace, tail and record players'],
    ...calls.map((call) => [`call:${call}`, 'make this one admin call']),
  ].map(([value, meaning]) => ({
    meaning,
    box: html('input', { type: 'checkbox', value, checked: value === 'read' }),
  }));
  const labels = choices.map(({ box, meaning }) => html('label', {}, box, html('code', {}, box.value), faint(meaning)));
  const body = [
    field('Name', name, 'What the audit log calls its holder.'),
    html('fieldset', {}, html('legend', {}, 'Scopes'), labels),
  ];
  ask({ title: 'Make a token', body, verb: 'Make' }, async () => {
    const scopes = choices.filter(({ box }) => box.checked).map(({ box }) => box.value);
    const made = await session.change('tokens', { name: name.value.trim(), scopes });
    const secret = html('input', { class: 'code', readonly: true, value: made.token });
    secret.onfocus = () => secret.select();
    const shown = field('Token', secret, 'Copy it now: it is shown this once.');
    // Deferred until the first dialog has closed and restored the focus, so that this one restores it there too.
    setTimeout(() => openDialog(`The token of ${made.name}`, [shown]));
    return undefined;
  });
}

/** @param {Session} session @param {string} name */
function revoke(session, name) {
  const body = [html('p', {}, 'Whoever holds it is refused from now on. This cannot be undone.')];
  ask({ title: `Revoke ${name}?`, body, verb: 'Revoke', isHarmful: true }, async () => {
    await session.change('tokens/revoke', { name });
    return `Revoked ${name}.`;
  });
}

/** @type {Page} */
export function tokensPage({ session, get, watch }) {
  /** @type {Table<Token>} */
  const table = new Table(
    (token) => token.name,
    [
      { title: 'Name', class: 'prose', show: (token) => html('strong', {}, token.name), order: (token) => token.name },
      { title: 'Scopes', class: 'prose', show: (token) => token.scopes.flatMap((scope) => [badge(scope), ' ']) },
      { title: 'Made', class: 'minor', show: (token) => relativeTime(token.made), order: (token) => token.made },
      {
        title: '',
        class: 'actions',
        show: ({ name }) => session.button('Revoke…', () => revoke(session, name), ['tokens']),
      },
    ],
  );
  watch(10_000, async () => table.show(await get('tokens'), 'There is no token but the admin token.'));
  const add = session.button('New token…', () => create(session), ['tokens']);
  return [heading('Tokens', faint('One for each person or service'), add), table.element];
}
