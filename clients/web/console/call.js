// Making one of the game's admin calls.
import { ApiError } from './api.js';
import { ask, openDialog } from './dialog.js';
import { html, update } from './dom.js';
import { moment, sentence } from './format.js';
import { fingerprint } from './json.js';
import { Tree } from './tree.js';
import { KEPT_DAYS } from './unsettled.js';
import { field, isId } from './widgets.js';

/** @import { Session } from './session.js' */
/** @import { AdminCall } from './types.js' */

const SAFE_TO_REPEAT =
  'It may have run. It is safe to send it again unchanged, ' +
  `from this browser within ${KEPT_DAYS} days: it runs at most once.`;
const KEY_NOT_STORED =
  'It may have run, and this browser has not stored its key. See the audit log before you send it again.';
const ONLY_ONCE = 'This repeated the earlier call, and it ran only once.';

/** @param {Session} session @param {AdminCall} call @param {string} [entity] */
export const callButton = (session, call, entity) =>
  session.button(`${call.name}…`, () => askCall(session, call, entity), ['operate', `call:${call.name}`]);

/** @param {Session} session @param {AdminCall} call @param {string} [given] */
function askCall(session, call, given) {
  const value = given ?? (call.service ? call.kind : '');
  const entity = html('input', { class: 'code', required: true, spellcheck: 'false', value });
  const example = JSON.stringify(call.args ?? {}, null, 2);
  const rows = Math.min(example.split('\n').length + 1, 14);
  const args = html('textarea', { class: 'code', rows, spellcheck: 'false', autofocus: Boolean(value) }, example);
  const warning = html('p', { class: 'warning', role: 'status' });
  const body = [
    field('Entity', entity, `32 hex digits, or ${call.service ? call.kind : `${call.kind}:NAME`}.`),
    field('Arguments', args, 'In JSON.'),
    warning,
  ];
  const readRequest = () => requestBody(entity.value.trim(), call.name, args.value);
  const showWarning = () => update(warning, isJson(args.value) && unsettledWarning(session, readRequest()));

  const dialog = ask({ title: `Call ${call.name}?`, body, verb: 'Call', isHarmful: true }, async () => {
    const { reply, refusal, isRepeat } = await submit(session, readRequest()).finally(showWarning);
    if (refusal) throw new Error(`Refused (${refusal.code}): ${refusal.reason}`);
    if (reply === null) return [`${call.name} is done.`, isRepeat && ` ${ONLY_ONCE}`];

    const tree = new Tree();
    tree.show({ reply });
    // Deferred until the first dialog has closed and restored the focus, so that this one restores it there too.
    setTimeout(() => openDialog(`${call.name} is done`, [isRepeat && html('p', {}, ONLY_ONCE), tree.element]));
    return undefined;
  });

  showWarning();
  dialog.addEventListener('input', showWarning);
  // Another tab may send the same call, or settle it.
  addEventListener('storage', showWarning);
  dialog.addEventListener('close', () => removeEventListener('storage', showWarning));
}

/** @param {string} text */
function isJson(text) {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

/**
 * The arguments are sent as they were typed, because parsing would round an integer beyond 2^53.
 * @param {string} entity @param {string} name @param {string} args
 */
function requestBody(entity, name, args) {
  try {
    JSON.parse(args);
  } catch (error) {
    throw new Error(`The arguments are not JSON: ${/** @type {Error} */ (error).message}`);
  }

  // An id is the same in upper and lower case, so both spellings must get the same idempotency key.
  const target = isId(entity.toLowerCase()) ? entity.toLowerCase() : entity;
  return `{"entity":${JSON.stringify(target)},"name":${JSON.stringify(name)},"args":${args.trim()}}`;
}

/** @param {Session} session @param {string} body */
function unsettledWarning(session, body) {
  const earlier = session.unsettled.find(fingerprint(body));
  if (!earlier) return undefined;
  const sent = `The same call was sent at ${moment(earlier.sentMs)}, and its outcome is not known.`;
  return `${sent} This repeats it with its key, so it runs at most once in all.`;
}

/**
 * Sends a call with an idempotency key. The same call gets the same key until the server has given a definite answer.
 * @param {Session} session @param {string} body
 */
async function submit(session, body) {
  const { unsettled } = session;
  const call = fingerprint(body);
  const isRepeat = unsettled.find(call) !== undefined;
  const attempt = unsettled.begin(call);

  try {
    const { reply, refusal } = await session.change('call', body, { 'Idempotency-Key': attempt.key });
    unsettled.settle(call, attempt);
    return { reply, refusal, isRepeat };
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    if (error.isInDoubt) {
      throw new Error(`${sentence(error)} ${unsettled.isStored(call, attempt) ? SAFE_TO_REPEAT : KEY_NOT_STORED}`);
    }
    if (isRepeat && error.status === 409 && error.message.includes('idempotency key')) {
      // The server knows the key, but reads the call differently now, as after an update of the game.
      unsettled.settle(call, attempt);
      throw new Error(`${sentence(error)} So the earlier call did arrive, and sending this again makes a second one.`);
    }
    // This request did not run. An earlier one with the same key still may have, so a repeat keeps its key.
    if (!isRepeat) unsettled.settle(call, attempt);
    throw error;
  }
}
