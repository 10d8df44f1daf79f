// Sends a letter at most once, however often the player tries.
//
// The server refuses a key that the hero has lately sent a letter with. So a letter keeps its key for as long as its
// outcome is unknown. The key is stored before the call is made, because the page may be reloaded during the call.
import { read, write } from './storage.js';

/** @import { Closed, Refusal } from './sdk/index.js' */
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
function storeUnsettled(hero, letter) {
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
    // An edited letter keeps the key too, or else fixing a typo would send the gold twice.
    letter.key = earlier.key;
    letter.isEdited = earlier.isEdited || JSON.stringify(draft) !== JSON.stringify(earlier.draft);
  }
  storeUnsettled(hero, letter);

  const { failure } = await session.attempt('SendMail', { ...draft, key: letter.key });
  if (!failure) {
    storeUnsettled(hero, undefined);
    return 'sent';
  }
  if (failure.code === 'already_sent') {
    storeUnsettled(hero, undefined);
    return letter.isEdited ? 'earlier version sent' : 'sent';
  }

  // A refusal says only that this try failed. An earlier try may still have been sent, so its record is put back.
  if (failure.outcome !== 'unknown') storeUnsettled(hero, earlier);
  return failure;
}

/** The key is at least 1, because 0 means no key to the server, and small enough for a number to hold exactly. */
function randomKey() {
  return 1 + Math.floor(Math.random() * Number.MAX_SAFE_INTEGER);
}
