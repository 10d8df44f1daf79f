import { callButton } from '../call.js';
import { html } from '../dom.js';
import { Table } from '../table.js';
import { badge, faint, heading, href } from '../widgets.js';

/** @import { Page } from '../shell.js' */
/** @import { AdminCall } from '../types.js' */

/** @param {unknown} value */
const example = (value) => (value === null ? faint('none') : html('code', {}, JSON.stringify(value)));

/** @type {Page} */
export function adminCallsPage({ session, get, watch }) {
  /** @type {Table<AdminCall>} */
  const table = new Table(
    (call) => `${call.kind} ${call.part} ${call.name}`,
    [
      { title: 'Call', show: (call) => html('strong', {}, call.name) },
      {
        title: 'On',
        show: ({ kind, part, service }) => [
          service ? html('a', { href: href('entity', { id: kind }) }, kind) : kind,
          ' ',
          badge(service ? 'service' : part),
        ],
      },
      { title: 'Arguments, for example', class: 'prose minor', show: (call) => example(call.args) },
      { title: 'Reply', class: 'prose minor', show: (call) => example(call.reply) },
      { title: '', class: 'actions', show: (call) => callButton(session, call) },
    ],
  );
  watch(15_000, async () => {
    session.world = await get('world');
    table.show(session.world.calls, 'This game has no admin calls.');
  });
  return [heading('Admin calls', faint('What the game lets operators do')), table.element];
}
