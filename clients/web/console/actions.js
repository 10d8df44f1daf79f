// The changes that an operator can make to pods, shards and players. Most ask for confirmation first.
import { ApiError } from './api.js';
import { ask, toast } from './dialog.js';
import { html } from './dom.js';
import { download } from './download.js';
import { counted, moment, percent, sentence, shortShard } from './format.js';
import { field, foreign, options } from './widgets.js';

/** @import { Session } from './session.js' */
/** @import { Ban, Player, Pod, Shard } from './types.js' */
/** @typedef {{ target: string, reason: string, seconds?: number, shorten?: boolean }} BanRequest */

const TEXT_CHARS_MAX = 1000;
const UNIT_SECONDS = new Map(Object.entries({ s: 1, m: 60, h: 3600, d: 86_400 }));

/** @param {Session} session @param {Shard} shard @param {Pod[]} pods */
export function move(session, shard, pods) {
  const candidates = pods.filter((pod) => pod.service === shard.service && pod.name !== shard.owner && !pod.draining);
  const choices = options(candidates.map(({ name, load }) => [name, `${name} (${percent(load)} load)`]));
  const to = html('select', {}, options([['', 'The least loaded other pod']]), choices);
  const effect = `It leaves ${shard.owner} with a short pause. Balancing then lets it be for 10 minutes.`;
  const body = [html('p', {}, effect), field('To', to)];
  ask({ title: `Move ${shortShard(shard.name)}?`, body, verb: 'Move' }, async () => {
    const moved = await session.change('move', { shard: shard.name, to: to.value || undefined });
    return `Moved ${shortShard(shard.name)} to ${moved.to}, with a pause of ${moved.pause_ms.toFixed(1)} ms.`;
  });
}

/** @param {Session} session @param {Pod} pod */
export function drain(session, pod) {
  const held = describeHeld(pod);
  const effect = held ? `It gives away its ${held}, and takes no more` : 'It takes no new work';
  const body = [html('p', {}, `${effect} until the drain is undone or the pod restarts.`)];
  ask({ title: `Drain ${pod.name}?`, body, verb: 'Drain', isHarmful: true }, async () => {
    await session.change('drain', { pod: pod.name });
    return `${pod.name} is draining.`;
  });
}

/** @param {Pod} pod A gate holds players, and a host holds shards. */
function describeHeld({ players, shards }) {
  if (players !== null) return counted(players, 'player');
  return shards > 0 ? counted(shards, 'shard') : undefined;
}

/** @param {Session} session @param {Pod} pod */
export function undoDrain(session, pod) {
  session.change('drain', { pod: pod.name, undo: true }).then(
    () => toast(`${pod.name} takes work again.`),
    (error) => toast(sentence(error), 'bad'),
  );
}

/** @param {Player} player */
const nameOf = (player) => foreign(player.name || player.account);

/** @param {Session} session @param {Player} player */
export function kickButton(session, player) {
  const button = session.button('Kick…', () => kick(session, player));
  if (!player.online && !button.disabled) {
    button.disabled = true;
    button.title = 'The player is not connected';
  }
  return button;
}

/** @param {Session} session @param {Player} player */
function kick(session, player) {
  const reason = html('input', { maxlength: TEXT_CHARS_MAX });
  const body = [
    html('p', {}, 'The player is logged out, and may log in again.'),
    field('Reason', reason, 'The player is told this.'),
  ];
  ask({ title: ['Kick ', nameOf(player), '?'], body, verb: 'Kick', isHarmful: true }, async () => {
    await session.change('kick', { account: player.account, reason: reason.value });
    return ['Kicked ', nameOf(player), '.'];
  });
}

/** @param {string} text A duration such as `30m`. Empty text means for ever, and gives undefined. */
function readSeconds(text) {
  if (text.trim() === '') return undefined;
  const [, amount, unit] = text.match(/^\s*(\d{1,10})\s*([smhd])\s*$/) ?? [];
  const size = UNIT_SECONDS.get(unit);
  if (!size) throw new Error('Give a time such as 90s, 30m, 12h or 7d, or none for ever.');
  return Number(amount) * size;
}

/** @param {Session} session @param {Player} [player] */
export function ban(session, player) {
  const known = player && [
    html('option', { value: player.account }, `The account ${player.account}`),
    player.address && html('option', { value: player.address }, `Everyone at ${player.address}`),
  ];
  const target = known ? html('select', {}, known) : html('input', { required: true, spellcheck: 'false' });
  const time = html('input', { placeholder: 'For ever' });
  const reason = html('input', { maxlength: TEXT_CHARS_MAX });
  const body = [
    html('p', {}, 'A banned player is logged out now, and cannot log in until the ban ends.'),
    field('Account or IP address', target),
    field('Duration', time, 'Such as 90s, 30m, 12h or 7d.'),
    field('Reason', reason, 'The player is told this.'),
  ];
  const title = player ? ['Ban ', nameOf(player), '?'] : 'Ban an account or an address';
  ask({ title, body, verb: 'Ban', isHarmful: true }, async () => {
    const request = { target: target.value.trim(), reason: reason.value, seconds: readSeconds(time.value) };
    try {
      return await sendBan(session, request);
    } catch (error) {
      if (!(error instanceof ApiError) || error.status !== 409) throw error;

      // The conflict is with a longer ban on the same target.
      const present = await findBan(session, request.target);
      // Deferred until this dialog has closed and restored the focus, so that the next dialog restores it there too.
      setTimeout(() => askToShorten(session, request, time.value.trim(), present ?? error));
      return undefined;
    }
  });
}

/** @param {Session} session @param {BanRequest} request */
async function sendBan(session, request) {
  const { until, kicked } = await session.change('ban', request);
  return `Banned ${banEnd(until)}, which closed ${counted(kicked, 'connection')}.`;
}

/** @param {string | null} until */
export function banEnd(until) {
  return until ? `until ${moment(until)}` : 'for ever';
}

/**
 * Returns undefined if the list of bans cannot be read, or if the ban is too old to be in that list.
 * @param {Session} session @param {string} target
 */
async function findBan(session, target) {
  /** @type {Ban[]} */
  const bans = await session.api.get('bans', new AbortController().signal).catch(() => []);
  return bans.find((it) => it.target === target.toLowerCase());
}

/**
 * @param {Session} session
 * @param {BanRequest} request
 * @param {string} duration As the operator typed it.
 * @param {Ban | ApiError} present The longer ban, or else the server's refusal, which names its end.
 */
function askToShorten(session, request, duration, present) {
  const body = [
    html('p', { class: 'warning' }, present instanceof ApiError ? sentence(present) : describeBan(present)),
    html('p', {}, `The new ban replaces that one and its reason, and ends after ${duration}.`),
  ];
  ask({ title: 'Shorten this ban?', body, verb: 'Shorten', isHarmful: true }, () =>
    sendBan(session, { ...request, shorten: true }),
  );
}

/** @param {Ban} ban */
function describeBan({ target, until, by, since, reason }) {
  const summary = `${target} is banned ${banEnd(until)}, by ${by} since ${moment(since)}.`;
  return reason ? [summary, ' Reason: ', foreign(reason)] : [summary];
}

/** @param {Session} session @param {string} target */
export function unban(session, target) {
  ask({ title: 'Lift this ban?', body: [html('p', {}, `${target} may log in again.`)], verb: 'Unban' }, async () => {
    await session.change('unban', { target });
    return `Lifted the ban on ${target}.`;
  });
}

/** @param {Session} session @param {Player} player */
export function exportAccount(session, player) {
  const body = [
    html('p', {}, 'This downloads the account and all that it owns, with its identities and events, as JSON.'),
    html('p', {}, 'The file holds personal data, so the export is written to the audit log.'),
  ];
  ask({ title: ['Export ', nameOf(player), '?'], body, verb: 'Export' }, async () => {
    const data = await session.send(`accounts/${player.account}`, { method: 'GET' });
    download(`account-${player.account}.json`, 'application/json', JSON.stringify(data, null, 2));
    return ['Exported ', nameOf(player), '.'];
  });
}

/** @param {Session} session @param {Player} player */
export function eraseAccount(session, player) {
  const word = html('input', { autocomplete: 'off', spellcheck: 'false' });
  const body = [
    html('p', { class: 'warning' }, 'This cannot be undone.'),
    html('p', {}, `The player is logged out, and the account ${player.account} is deleted with all that it owns.`),
    html('p', {}, 'A ban and the audit log stay.'),
    field('Type “erase” to confirm', word),
  ];
  ask({ title: ['Erase ', nameOf(player), '?'], body, verb: 'Erase', isHarmful: true }, async () => {
    if (word.value.trim().toLowerCase() !== 'erase') throw new Error('Nothing was erased: type “erase” first.');
    const { entities } = await session.send(`accounts/${player.account}`, { method: 'DELETE' });
    return ['Erased ', nameOf(player), `: ${counted(entities, 'entity', 'entities')}.`];
  });
}

/** @param {Session} session */
export function broadcast(session) {
  const text = html('textarea', { required: true, maxlength: TEXT_CHARS_MAX, rows: 4 });
  const body = [field('Text', text, 'Every player who is connected sees it at once. It cannot be taken back.')];
  ask({ title: 'Broadcast a notice', body, verb: 'Send' }, async () => {
    const { players } = await session.change('broadcast', { text: text.value });
    return `Sent to ${counted(players, 'player')}.`;
  });
}
