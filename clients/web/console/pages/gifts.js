import { ask, toast } from '../dialog.js';
import { html, update } from '../dom.js';
import { download } from '../download.js';
import { count, counted, sentence } from '../format.js';
import { Table } from '../table.js';
import { badge, faint, field, heading, options, particulars, relativeTime, searchBox } from '../widgets.js';

/** @import { Session } from '../session.js' */
/** @import { Page } from '../shell.js' */
/** @import { GiftBatch } from '../types.js' */

/** The API's limits. */
const BATCHES_MAX = 1000;
const CODES_MAX = 100_000;

/** @param {number} value @param {number} [max] */
const countInput = (value, max) => html('input', { type: 'number', required: true, min: 1, max, value });

/**
 * The reward is sent as it was typed, because parsing would round an integer beyond 2^53.
 * @param {object} settings @param {string} reward
 */
function requestBody(settings, reward) {
  try {
    JSON.parse(reward);
  } catch (error) {
    throw new Error(`The reward is not JSON: ${/** @type {Error} */ (error).message}`);
  }
  return `{"reward":${reward},${JSON.stringify(settings).slice(1)}`;
}

/**
 * The server's example has a blank item in each list, which a game would refuse if it were left in.
 * @param {string} _key @param {unknown} value
 */
const withEmptyLists = (_key, value) => (Array.isArray(value) && value.length === 1 ? [] : value);

/** @param {Session} session */
function create(session) {
  const name = html('input', { required: true, maxlength: 64, spellcheck: 'false' });
  const example = JSON.stringify(session.world.gift, withEmptyLists, 2);
  const rows = Math.min(example.split('\n').length + 1, 10);
  const reward = html('textarea', { class: 'code', required: true, rows, spellcheck: 'false' }, example);
  const sorts = options([
    ['random', 'Random codes'],
    ['own', 'One code that I choose'],
  ]);
  const sort = html('select', { onchange: showSort }, sorts);
  const size = countInput(100, CODES_MAX);
  const code = html('input', { class: 'code', required: true, maxlength: 64, spellcheck: 'false' });
  const sizeField = field('How many', size);
  const codeField = field('Your code', code, '4 to 64 letters, digits and dashes.');
  const perCode = countInput(1);
  const perPlayer = countInput(1);
  const expires = html('input', { type: 'datetime-local' });

  function showSort() {
    // A hidden field is also disabled, or the browser would refuse the form while that field is empty.
    const isOwn = sort.value === 'own';
    sizeField.hidden = isOwn;
    size.disabled = isOwn;
    codeField.hidden = !isOwn;
    code.disabled = !isOwn;
  }
  showSort();

  const body = [
    field('Name', name, 'Players never see it.'),
    field('Reward', reward, 'In JSON. The game checks it.'),
    html('div', { class: 'pair' }, field('Type', sort), sizeField, codeField),
    html('div', { class: 'pair' }, field('Players for each code', perCode), field('Codes for each player', perPlayer)),
    field('Expires', expires, 'In your time zone. Leave it empty for never.'),
  ];
  ask({ title: 'Make gift codes', body, verb: 'Make' }, async () => {
    const settings = {
      name: name.value.trim(),
      ...(sort.value === 'own' ? { code: code.value.trim() } : { count: size.valueAsNumber }),
      per_code: perCode.valueAsNumber,
      per_player: perPlayer.valueAsNumber,
      expires: expires.value ? new Date(expires.value).toISOString() : undefined,
    };
    const made = await session.change('gifts', requestBody(settings, reward.value));
    return `Made ${counted(made.size, 'code')} in ${made.name}.`;
  });
}

/** The file is the same as that of `cellmesh ctl gifts export`. @param {Session} session @param {string} name */
async function downloadCodes(session, name) {
  try {
    /** @type {{ codes: { code: string, uses: number }[] }} */
    const { codes } = await session.send(`gifts/${encodeURIComponent(name)}`, { method: 'GET' });
    const lines = codes.map(({ code, uses }) => `${code},${uses}\n`);
    download(`${name}.csv`, 'text/csv', `code,uses\n${lines.join('')}`);
  } catch (error) {
    toast(sentence(error), 'bad');
  }
}

/** @param {Session} session @param {string} name */
function expire(session, name) {
  const body = [html('p', {}, 'Its codes stop working now, and players keep what they have redeemed. This is final.')];
  ask({ title: `Expire ${name}?`, body, verb: 'Expire', isHarmful: true }, async () => {
    await session.change(`gifts/${encodeURIComponent(name)}/expire`, {});
    return `The codes of ${name} have expired.`;
  });
}

/** @param {GiftBatch} batch */
const hasExpired = ({ expires }) => expires !== null && Date.parse(expires) <= Date.now();

/** @param {GiftBatch} batch */
function expiry(batch) {
  if (hasExpired(batch)) return badge('expired', 'warn');
  return batch.expires ? ['Expires ', relativeTime(batch.expires)] : badge('active', 'good');
}

/** @param {Session} session @returns {Table<GiftBatch>} */
const batchTable = (session) =>
  new Table(
    (batch) => batch.name,
    [
      { title: 'Batch', class: 'prose', show: (it) => html('strong', {}, it.name), order: (it) => it.name },
      { title: 'Reward', class: 'prose', show: (it) => particulars(it.reward) },
      { title: 'Codes', class: 'number minor', show: (it) => count(it.size), order: (it) => it.size },
      {
        title: 'Redeemed',
        class: 'number',
        show: (it) => [count(it.redeemed), faint(` of ${count(it.size * it.per_code)}`)],
        order: (it) => it.redeemed,
      },
      { title: 'For each player', class: 'number minor', show: (it) => count(it.per_player) },
      { title: 'Made', class: 'minor', show: (it) => relativeTime(it.made), order: (it) => it.made },
      { title: 'Status', show: expiry, order: (it) => it.expires ?? 'never' },
      {
        title: '',
        class: 'actions',
        show: (it) => [
          session.button('Download', () => downloadCodes(session, it.name)),
          !hasExpired(it) && session.button('Expire…', () => expire(session, it.name)),
        ],
      },
    ],
  );

/** @type {Page} */
export function giftsPage({ session, get, watch }) {
  const hasGifts = session.world.gift !== null;
  const table = batchTable(session);
  table.element.classList.add('wrapping');
  const summary = faint('');
  /** @type {GiftBatch[]} */
  let batches = [];

  function draw() {
    const text = box.value.trim().toLowerCase();
    const found = batches.filter(({ name }) => name.toLowerCase().includes(text));
    const whenNone = hasGifts ? 'No gift codes have been made yet.' : 'This game takes no gift codes.';
    table.show(found, batches.length > 0 ? 'No batch matches.' : whenNone);
    update(summary, batches.length >= BATCHES_MAX && 'The newest ', counted(batches.length, 'batch', 'batches'));
  }
  const box = searchBox('Filter batches', { oninput: draw });

  watch(5000, async () => {
    batches = await get('gifts');
    draw();
  });
  const add = hasGifts && session.button('New codes…', () => create(session));
  const note = session.scopeNote('operate', 'make, download or expire codes');
  return [heading('Gift codes', summary, box, add), html('div', { class: 'stack' }, note, table.element)];
}
