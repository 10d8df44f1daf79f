// Pushing a folder of designers' tables: the server says what would change, and the operator then confirms.
import { ApiError } from './api.js';
import { flatten } from './columns.js';
import { ask, openDialog } from './dialog.js';
import { html } from './dom.js';
import { count, counted, plain, sentence, sum } from './format.js';
import { badge, foreign } from './widgets.js';

/** @import { Child } from './dom.js' */
/** @import { Session } from './session.js' */
/** @import { TableChange, TableRow, TablesPreview } from './types.js' */

/** What `cellmesh tables gen` writes into the folder. These can be large, and the server would ignore them. */
const GENERATED = ['generated.rs', 'generated.bin'];
const REMOVAL_WARNING = 'Rows are removed. A handler that still looks one of them up by its key panics.';

/**
 * Shows what pushing a folder would change, and offers the push. Throws if the server refuses the files.
 * @param {Session} session @param {File[]} files All that the folder holds, at any depth. @param {AbortSignal} signal
 */
export async function previewPush(session, files, signal) {
  const sources = files.filter((it) => it.webkitRelativePath.split('/').length === 2 && !GENERATED.includes(it.name));
  const encoded = await Promise.all(sources.map(async (file) => [file.name, await toBase64(file)]));
  /** @type {TablesPreview} */
  const preview = await session.api.post('tables/preview', { files: Object.fromEntries(encoded) });
  if (signal.aborted) return;

  if (preview.changes.length === 0) {
    openDialog('Nothing would change', [html('p', {}, 'The folder has the same rows as the live tables.')]);
    return;
  }
  const body = [
    html('p', {}, 'Nothing has changed yet. After the push, every shard uses the new rows within seconds.'),
    preview.changes.some(({ counts }) => counts.removed > 0) && html('p', { class: 'warning' }, REMOVAL_WARNING),
    // It takes the focus, so that a long preview opens at its top and scrolls by keyboard.
    html('div', { class: 'changes', tabindex: 0, autofocus: true }, preview.changes.map(describeChange)),
  ];
  const title = `Push changes to ${counted(preview.changes.length, 'table')}?`;
  ask({ title, body, verb: 'Push', isHarmful: true }, () => push(session, preview)).classList.add('wide');
}

/** @param {Session} session @param {TablesPreview} preview */
async function push(session, { live, rows }) {
  const body = Uint8Array.from(atob(rows), (character) => character.charCodeAt(0));
  try {
    await session.send(`tables?${new URLSearchParams({ replacing: live })}`, { method: 'PUT', body });
  } catch (error) {
    if (!(error instanceof ApiError) || error.status !== 409) throw error;
    throw new Error(`${sentence(error)} Cancel, and choose the folder again for a new preview.`);
  }
  return 'The new tables are live.';
}

/** @param {File} file @returns {Promise<string>} */
function toBase64(file) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(String(reader.result).split('base64,')[1] ?? '');
    reader.onerror = () => reject(new Error(`${file.name} cannot be read`));
    reader.readAsDataURL(file);
  });
}

/** @param {TableChange} change */
function describeChange({ table, added, removed, changed, counts, reordered }) {
  const totals = Object.entries(counts).filter(([, total]) => total > 0);
  const summary = totals.map(([what, total]) => `${count(total)} ${what}`);
  if (reordered) summary.push('rows in another order');

  const items = [
    ...changed.map(({ key, before, after }) => {
      const name = html('strong', {}, foreign(plain(key)), ' ');
      return item(badge('changed', 'warn'), [name, ...differences(flatten(before), flatten(after))]);
    }),
    ...added.map((row) => item(badge('added', 'good'), cells(row))),
    ...removed.map((row) => item(badge('removed', 'bad'), cells(row))),
  ];
  const unlisted = sum(totals, ([, total]) => total) - items.length;
  return html(
    'section',
    {},
    html('h3', {}, table, ' ', html('span', { class: 'faint' }, summary.join(', '))),
    html('ul', {}, items),
    unlisted > 0 && html('p', { class: 'hint' }, `And ${count(unlisted)} more, which the push changes too.`),
  );
}

/** @param {HTMLElement} label @param {Child[]} content */
const item = (label, content) => html('li', {}, label, html('div', {}, content));

/** @param {string} column @param {Child[]} value */
const cell = (column, ...value) => html('span', { class: 'value' }, html('small', {}, `${column} `), value, ' ');

/** @param {TableRow} row */
const cells = (row) => Object.entries(flatten(row)).map(([column, value]) => cell(column, foreign(plain(value))));

/** @param {TableRow} before @param {TableRow} after */
function differences(before, after) {
  const columns = Object.keys({ ...before, ...after });
  return columns
    .filter((column) => JSON.stringify(before[column]) !== JSON.stringify(after[column]))
    .map((column) =>
      cell(column, html('del', {}, plain(before[column])), ' → ', html('ins', {}, plain(after[column]))),
    );
}
