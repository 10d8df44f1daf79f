// Sends a letter at most once, however often the player tries.
//
// The server refuses a key that the hero has lately sent a letter with. So a letter keeps its key for as long as its
// outcome is unknown. The tab stores it from before the call, for the page may be reloaded in the middle.
import { read, write } from './storage.js';

/** @import { Closed, Refusal } from '../sdk/index.js' */
/** @import { Session } from './session.js' */
/** @typedef {{ to: string, text: string, gold: number, item: number | null }} Draft */
/** @typedef {{ key: number, draft: Draft, isEdited: boolean }} Unsettled `isEdited` if the tries have differed. */

/**
 * The hero's letter that may or may not have been sent.
 * @param {string} hero
 * @returns {Unsettled | undefined}
 */
export function unsettledLetter(hero) {
  const text = read('sessionStorage', `realm.letter.${hero}`);
  return text ? JSON.parse(text) : undefined;
}

/** @param {string} hero @param {Unsettled | undefined} letter */
function keep(hero, letter) {
  write('sessionStorage', `realm.letter.${hero}`, letter ? JSON.stringify(letter) : '');
}

/**
 * @param {Session} session
 * @param {string} hero
 * @param {Draft} draft
 * @returns {Promise<'sent' | 'earlier version sent' | Refusal | Closed>}
 */
export async function sendLetter(session, hero, draft) {
  const earlier = unsettledLetter(hero);
  const letter = { key: randomKey(), draft, isEdited: false };
  if (earlier) {
    // An edited letter keeps the key too, or mending a typo would send the gold twice.
    letter.key = earlier.key;
    letter.isEdited = earlier.isEdited || JSON.stringify(draft) !== JSON.stringify(earlier.draft);
  }
  keep(hero, letter);

  const failure = await session.attempt('SendMail', { ...draft, key: letter.key });
  if (!failure) {
    keep(hero, undefined);
    return 'sent';
  }
  if (failure.code === 'already_sent') {
    keep(hero, undefined);
    return letter.isEdited ? 'earlier version sent' : 'sent';
  }
  // A refusal settles this try alone, so any earlier one stays as unknown as it was.
  if (failure.outcome !== 'unknown') keep(hero, earlier);
  return failure;
}

/** From 1, since the server takes 0 for no key, and within what a number holds exactly. */
function randomKey() {
  return 1 + Math.floor(Math.random() * Number.MAX_SAFE_INTEGER);
}
