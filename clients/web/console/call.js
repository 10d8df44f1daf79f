// Making one of the game's admin calls.
import { ApiError } from './api.js';
import { ask, openDialog } from './dialog.js';
import { html } from './dom.js';
import { Tree } from './tree.js';
import { field } from './widgets.js';

/** @import { Session } from './session.js' */
/** @import { AdminCall } from './types.js' */

/** `crypto.randomUUID` is missing from pages that come over plain HTTP. */
const randomKey = () => crypto.getRandomValues(new Uint32Array(4)).join('-');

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
  const body = [
    field('Entity', entity, `32 hex digits, or ${call.service ? call.kind : `${call.kind}:NAME`}.`),
    field('Arguments', args, 'In JSON.'),
  ];
  const inDoubt = 'It is safe to send it again unchanged: it runs at most once.';
  ask({ title: `Call ${call.name}?`, body, verb: 'Call', isHarmful: true, inDoubt }, async () => {
    const { reply, refusal } = await submit(session, requestBody(entity.value.trim(), call.name, args.value));
    if (refusal) throw new Error(`Refused (${refusal.code}): ${refusal.reason}`);
    if (reply === null) return `${call.name} is done.`;
    const tree = new Tree();
    tree.show({ reply });
    // After the question has closed and given the focus back, so that this dialog returns it to the same place.
    setTimeout(() => openDialog(`${call.name} is done`, [tree.element]));
    return undefined;
  });
}

/** The arguments go as they were typed, for parsing would round an integer beyond 2^53. */
function requestBody(/** @type {string} */ entity, /** @type {string} */ name, /** @type {string} */ args) {
  try {
    JSON.parse(args);
  } catch (error) {
    throw new Error(`The arguments are not JSON: ${/** @type {Error} */ (error).message}`);
  }
  return `{"entity":${JSON.stringify(entity)},"name":${JSON.stringify(name)},"args":${args.trim()}}`;
}

/** A body keeps its key until an answer settles it, even if its dialog is closed and opened again. */
async function submit(/** @type {Session} */ session, /** @type {string} */ body) {
  const keys = session.unsettledKeys;
  const [wasUnsettled, key] = [keys.has(body), keys.get(body) ?? randomKey()];
  keys.set(body, key);
  try {
    const answer = await session.change('call', body, { 'Idempotency-Key': key });
    keys.delete(body);
    return answer;
  } catch (error) {
    if (!wasUnsettled && error instanceof ApiError && !error.isInDoubt) keys.delete(body);
    throw error;
  }
}
