import { html } from './dom.js';

/** The browser may read the file only once the user has chosen where to save it. */
const KEPT_MS = 60_000;

/**
 * Saves text as a file. A plain link to the API would not do, because it cannot carry the token.
 * @param {string} name @param {string} type @param {string} text
 */
export function download(name, type, text) {
  const url = URL.createObjectURL(new Blob([text], { type }));
  html('a', { href: url, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(url), KEPT_MS);
}
