// Tokens are kept by name, so that two tabs can be two players and each can come back another day.

const LAST_NAME = 'realm.name';

/** Stands in where the browser forbids storage, so that reconnecting still finds the same hero. */
const unsaved = new Map();

/** @param {string} name */
export const tokenOf = (name) => read('localStorage', `realm.guest.${name}`);

/** This tab's last player, or else this browser's. */
export const lastName = () => read('sessionStorage', LAST_NAME) || read('localStorage', LAST_NAME);

/** @param {string} name @param {string} token */
export function remember(name, token) {
  write('localStorage', `realm.guest.${name}`, token);
  write('localStorage', LAST_NAME, name);
  write('sessionStorage', LAST_NAME, name);
}

/** @param {'localStorage' | 'sessionStorage'} store @param {string} key @returns {string} */
function read(store, key) {
  try {
    return unsaved.get(key) ?? window[store].getItem(key) ?? '';
  } catch {
    return '';
  }
}

/** @param {'localStorage' | 'sessionStorage'} store @param {string} key @param {string} value */
function write(store, key, value) {
  try {
    window[store].setItem(key, value);
  } catch {
    unsaved.set(key, value);
  }
}
