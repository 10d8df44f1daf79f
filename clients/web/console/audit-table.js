import { html } from './dom.js';
import { Table } from './table.js';
import { traceLink } from './traces.js';
import { badge, exactTime, faint, particulars } from './widgets.js';

/** @import { Session } from './session.js' */
/** @import { AuditEntry } from './types.js' */

/** @param {AuditEntry} entry */
function outcome({ outcome }) {
  if (outcome === null) return badge('no outcome', 'warn');
  if (outcome === 'repeated') return [badge('repeated'), ' ', faint('did not run again')];
  if (outcome === 'started') return badge('started', 'good');
  return outcome === 'done' ? badge('done', 'good') : html('bdi', { class: 'failure' }, outcome);
}

/** A request lists every argument, also those that the operator has left out. @param {unknown} request */
function givenArguments(request) {
  const given = Object.entries(request ?? {}).filter(([, value]) => value !== null && value !== '' && value !== false);
  return Object.fromEntries(given);
}

/** @param {Session} session */
export function auditTable(session) {
  /** @type {Table<AuditEntry>} */
  const table = new Table(
    // Entries may share a number. The table matches such rows by their order.
    (entry) => entry.number,
    [
      { title: 'Time', show: (entry) => exactTime(entry.at) },
      { title: 'Operator', show: (entry) => entry.operator },
      { title: 'Action', show: (entry) => html('strong', {}, entry.action) },
      { title: 'Request', class: 'prose', show: (entry) => particulars(givenArguments(entry.request)) },
      { title: 'Outcome', class: 'prose', show: outcome },
      { title: '', class: 'actions', show: (entry) => traceLink(session.world, entry.trace) },
    ],
  );
  table.element.classList.add('wrapping');
  return table;
}
