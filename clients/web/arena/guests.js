// Tokens are kept by name, so that two tabs can be two players and each can come back another day.
import { read, write } from './storage.js';

const LAST_NAME = 'arena.name';
const SIGNED_IN = 'arena.signedIn';

/** @param {string} name */
export const tokenOf = (name) => read('localStorage', `arena.guest.${name}`);

/** This browser's last player. */
export const lastName = () => read('localStorage', LAST_NAME);

/** This tab's player, if it has one. It outlasts a reload. */
export const signedInName = () => read('sessionStorage', SIGNED_IN);

export const signOut = () => write('sessionStorage', SIGNED_IN, '');

/** @param {string} name @param {string} token */
export function remember(name, token) {
  write('localStorage', `arena.guest.${name}`, token);
  write('localStorage', LAST_NAME, name);
  write('sessionStorage', SIGNED_IN, name);
}
