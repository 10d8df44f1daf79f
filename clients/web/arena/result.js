// The result of the last ranked match. It stays until it is dismissed, so a player who was away at the end sees it too.
import { element, setText, show } from './dom.js';
import { read } from './fields.js';
import { formatMode } from './format.js';
import * as storage from './storage.js';

/** @import { LastMatch } from './fields.js' */
/** @import { Session } from './session.js' */

/** Where the browser keeps how many of an account's results were dismissed. @param {Session} session */
const seenKey = ({ client }) => `arena.resultsSeen.${client.account?.id}`;

/** @param {Session} session */
const countPlayed = ({ client }) => read(client.account, 'Record', 'played') ?? 0;

/** @param {Session} session */
export function dismissResult(session) {
  storage.write('localStorage', seenKey(session), String(countPlayed(session)));
}

/** @param {Session} session */
export function showResult(session) {
  const { account } = session.client;
  const last = read(account, 'Record', 'last');
  const isNew = countPlayed(session) > Number(storage.read('localStorage', seenKey(session)));
  if (!last?.rating_change || !isNew || session.isInMatch) {
    show('result', false);
    return;
  }

  const { mode, skill: change } = last.rating_change;
  const skill = read(account, 'Ranking', 'ratings')?.[mode]?.skill ?? 0;
  // The difference of the rounded ratings, so that the numbers on the page add up.
  const points = Math.round(skill) - Math.round(skill - change);
  const { title, tone } = outcomeOf(last);
  element('result', HTMLElement).className = tone;
  setText('result-title', title);
  setText('result-winners', last.winners.length > 0 ? `${last.winners.join(' and ')} won.` : 'Nobody won.');
  setText('result-rating', `${formatMode(mode)} rating ${Math.round(skill)}`);
  setText('result-change', points < 0 ? `−${-points}` : `+${points}`);
  show('result', true);
}

/** @param {LastMatch} match */
function outcomeOf({ won, winners }) {
  if (won) return { title: 'Victory', tone: 'won' };
  if (winners.length === 0) return { title: 'Draw', tone: 'drawn' };
  return { title: 'Defeat', tone: 'lost' };
}
