import { html, update } from '../dom.js';
import { moment } from '../format.js';
import { Table } from '../table.js';
import { traceLink } from '../traces.js';
import { badge, entityLink, faint, foreign, heading, href, isId } from '../widgets.js';

/** @import { Page } from '../shell.js' */
/** @import { AuditEntry } from '../types.js' */

const LIMIT = 100;

/** @param {unknown} request */
function particulars(request) {
  const given = Object.entries(request ?? {}).filter(([, value]) => value !== null && value !== '' && value !== false);
  const pairs = given.map(([name, value]) => {
    const text = typeof value === 'string' ? value : JSON.stringify(value);
    return html('span', {}, faint(`${name} `), isId(text) ? entityLink(text) : foreign(text), ' ');
  });
  return html('div', { class: 'particulars' }, pairs);
}

/** @param {AuditEntry} entry */
function outcome({ outcome }) {
  if (outcome === null) return badge('no outcome', 'warn');
  if (outcome === 'repeated') return [badge('repeated'), ' ', faint('did not run again')];
  return outcome === 'done' ? badge('done', 'good') : html('bdi', { class: 'failure' }, outcome);
}

/**
 * The first LIMIT entries, and any more with the same number as the last: the next page starts below that number.
 * @param {AuditEntry[]} entries
 */
function firstPage(entries) {
  let end = LIMIT;
  while (end < entries.length && entries[end].number === entries[end - 1].number) end += 1;
  return entries.slice(0, end);
}

/** @type {Page} */
export function auditPage({ session, query, get, watch }) {
  const before = query.get('before')?.match(/^\d{1,18}$/)?.[0];
  /** @type {Table<AuditEntry>} */
  const table = new Table(
    // Entries may share a number. The table matches such rows by their order.
    (entry) => entry.number,
    [
      { title: 'Time', show: ({ at }) => html('time', { datetime: at, title: at }, moment(at)) },
      { title: 'Operator', show: (entry) => entry.operator },
      { title: 'Action', show: (entry) => html('strong', {}, entry.action) },
      { title: 'Request', class: 'prose', show: (entry) => particulars(entry.request) },
      { title: 'Outcome', class: 'prose', show: outcome },
      { title: '', class: 'actions', show: (entry) => traceLink(session.world, entry.trace) },
    ],
  );
  table.element.classList.add('wrapping');
  const pager = html('nav', { class: 'pager', 'aria-label': 'Pages of the log' });
  watch(before ? 60_000 : 5000, async () => {
    /** @type {AuditEntry[]} */
    const entries = await get(`audit?limit=${LIMIT + 1}${before ? `&before=${before}` : ''}`);
    table.show(firstPage(entries), before ? 'There is nothing older.' : 'Nothing has been changed yet.');
    const older = entries.length > LIMIT && href('audit', { before: String(entries[LIMIT - 1].number) });
    update(pager, before && html('a', { href: href('audit') }, 'Newest'), older && html('a', { href: older }, 'Older'));
  });
  return [heading('Audit log', faint('Every change, newest first')), table.element, pager];
}
