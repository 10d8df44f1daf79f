// The sidebar's ratings, queue and party. All that it shows comes from the account's synced fields, so it is right
// after a reload or a broken connection too.
import { button, element, make, onSubmit, refill, setText, show } from './dom.js';
import { read } from './fields.js';
import { formatClock, formatMode } from './format.js';

/** @import { Room } from './fields.js' */
/** @import { Session } from './session.js' */

const MODES = ['1v1', '2v2'];
/** What the lobby gives a player who has not played a mode. */
const FIRST_RATING = { skill: 1500, matches: 0 };

let isWarningOfLoss = false;

/** @param {(name: string, args?: Record<string, unknown>) => Promise<boolean>} ask */
export function setUpRanked(ask) {
  for (const mode of MODES) button(`queue-${mode}`).onclick = () => ask('JoinQueue', { mode });
  button('leave-queue').onclick = () => ask('LeaveQueue');

  button('leave-match').onclick = () => (isWarningOfLoss = true);
  button('stay').onclick = () => (isWarningOfLoss = false);
  button('forfeit').onclick = () => ask('LeaveRoom');

  const code = element('code', HTMLInputElement);
  button('form-party').onclick = () => ask('FormParty');
  button('leave-party').onclick = () => ask('LeaveRoom');
  onSubmit('join-party', async () => {
    if (await ask('JoinParty', { code: code.value.trim() })) code.value = '';
  });
}

/** @param {Session} session */
export function showRanked({ client, room, isInMatch }) {
  const { account } = client;
  const ranked = room?.ranked;
  setText('own-name', read(account, 'Lobby', 'nickname') ?? '');
  setText('mode', isInMatch && ranked ? `Ranked ${formatMode(ranked.mode)}` : 'Free play');

  for (const mode of MODES) {
    const { skill, matches } = read(account, 'Ranking', 'ratings')?.[mode] ?? FIRST_RATING;
    setText(`rating-${mode}`, String(Math.round(skill)));
    setText(`matches-${mode}`, matches === 1 ? '1 match' : `${matches} matches`);
    show(`queue-${mode}`, !ranked);
  }

  show('queue', Boolean(ranked) && !isInMatch);
  if (ranked && !isInMatch) {
    const waitedMs = (client.serverTimeMs ?? 0) - ranked.since / 1000;
    setText('queue-mode', `Finding a ${formatMode(ranked.mode)}…`);
    setText('queue-time', formatClock(waitedMs / 1000));
  }

  if (!isInMatch) isWarningOfLoss = false;
  show('leave-match', isInMatch && !isWarningOfLoss);
  show('leave-warning', isWarningOfLoss);
  // A logout would forfeit the match without the warning.
  button('sign-out').toggleAttribute('disabled', isInMatch);

  showParty(room, account?.id);
}

/** @param {Room | null | undefined} room @param {string | undefined} ownId */
function showParty(room, ownId) {
  const isParty = room?.entry === 'Party';
  show('party-section', !room || isParty);
  show('join-party', !room);
  show('party', isParty);
  if (!isParty) return;

  const names = room.members.map(({ nickname }) => nickname);
  setText('party-code', room.name);
  refill('party-members', names, () => names.map((name) => make('li', {}, make('bdi', {}, name))));

  if (names.length === 1) setText('party-hint', 'Give this code to a friend.');
  else if (room.members[0].player === ownId) setText('party-hint', 'You are the host, and find the match.');
  else setText('party-hint', 'The host finds the match.');
}
