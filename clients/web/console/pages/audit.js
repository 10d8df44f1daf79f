import { auditTable } from '../audit-table.js';
import { html, update } from '../dom.js';
import { faint, heading, href } from '../widgets.js';

/** @import { Page } from '../shell.js' */
/** @import { AuditEntry } from '../types.js' */

const LIMIT = 100;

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
  const table = auditTable(session);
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
