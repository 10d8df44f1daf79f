import { flatten } from '../columns.js';
import { html, update } from '../dom.js';
import { count, counted, plain, sentence } from '../format.js';
import { previewPush } from '../push-tables.js';
import { Table } from '../table.js';
import { badge, empty, faint, foreign, heading, searchBox } from '../widgets.js';

/** @import { Session } from '../session.js' */
/** @import { Page } from '../shell.js' */
/** @import { LiveTable, LiveTables, TableRow } from '../types.js' */

/** @param {unknown} value */
const showCell = (value) => (value === null ? faint('–') : foreign(plain(value)));

/** @param {TableRow[]} rows @returns {Table<TableRow>} */
function rowTable(rows) {
  const names = [...new Set(rows.flatMap(Object.keys))];
  const columns = names.map((name) => ({
    title: name,
    class: rows.some((row) => typeof row[name] === 'number') ? 'number' : undefined,
    show: (/** @type {TableRow} */ row) => showCell(row[name] ?? null),
    order: (/** @type {TableRow} */ { [name]: value }) => (typeof value === 'number' ? value : plain(value ?? '')),
  }));
  // A table need not have a key, so rows are matched by their order.
  return new Table(() => '', columns);
}

/**
 * The button that asks for a folder, and the place for what is wrong with its files.
 * @param {Session} session @param {AbortSignal} signal
 */
function pushControls(session, signal) {
  const problem = html('p', { class: 'problem lines', role: 'alert' });
  const picker = html('input', { type: 'file', webkitdirectory: true, hidden: true });
  const button = session.button('Preview a push…', () => button.ariaDisabled || picker.click());

  picker.onchange = async () => {
    const files = [...(picker.files ?? [])];
    // Otherwise the same folder, chosen again after an edit, would raise no event.
    picker.value = '';
    update(problem);
    button.ariaDisabled = 'true';
    try {
      await previewPush(session, files, signal);
    } catch (error) {
      update(problem, `Nothing has changed.\n${sentence(error)}`);
    }
    button.ariaDisabled = null;
  };
  return { button, picker, problem };
}

/** @type {Page} */
export function tablesPage({ session, query, signal, get, watch, remember }) {
  const summary = faint('');
  const choices = html('div', { class: 'choices', role: 'group', 'aria-label': 'Tables', hidden: true });
  const rows = html('div', {}, empty('Loading…'));
  const hint = html('p', { class: 'hint' });
  const push = pushControls(session, signal);
  /** @type {LiveTables | undefined} */
  let live;
  let filterRows = () => {};
  const box = searchBox('Filter rows', { oninput: () => filterRows() });

  /** @param {LiveTable[]} tables */
  function showChosen(tables) {
    const chosen = tables.find(({ name }) => name === query.get('table')) ?? tables[0];
    const buttons = tables.map(({ name, total }) => {
      const onclick = () => {
        remember('table', name);
        showChosen(tables);
      };
      return html('button', { onclick, 'aria-pressed': String(name === chosen.name) }, name, faint(` ${count(total)}`));
    });
    update(choices, buttons);

    const all = chosen.rows.map((row) => flatten(row));
    const table = rowTable(all);
    filterRows = () => {
      const text = box.value.trim().toLowerCase();
      const found = all.filter((row) => Object.values(row).map(plain).join(' ').toLowerCase().includes(text));
      table.show(found, text ? 'No row matches.' : 'This table has no rows.');
    };
    filterRows();
    rows.replaceChildren(table.element);
    const cut = `Only the first ${count(all.length)} of ${counted(chosen.total, 'row')} are shown and filtered.`;
    update(hint, all.length < chosen.total && cut);
  }

  watch(10_000, async () => {
    /** @type {LiveTables} */
    const latest = await get('tables');
    const { digest, pushed, tables } = latest;
    const origin = pushed ? badge('pushed', 'warn') : badge('built into the game');
    update(summary, digest && [origin, ' ', html('code', { title: 'The digest of the live rows' }, digest)]);
    // Drawing the same rows anew would lose their sorting.
    if (live?.digest === digest) return;

    live = latest;
    for (const control of [choices, box, push.button]) control.hidden = tables.length === 0;
    if (tables.length > 0) showChosen(tables);
    else rows.replaceChildren(html('div', { class: 'card' }, empty('This game has no tables.')));
  });

  const note = session.scopeNote('operate', 'preview or push tables');
  return [
    heading('Tables', summary, box, push.button, push.picker),
    html('div', { class: 'stack' }, note, push.problem, choices, rows),
    hint,
  ];
}
