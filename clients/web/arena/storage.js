// Generated from clients/web/realm/storage.js by `npm run generate` in clients/web. Do not edit.

// The browser's storage, for text.

/** The values that the browser refused to store, as it may by policy or when full. They last as long as the page. */
const unsaved = new Map();

/** @param {'localStorage' | 'sessionStorage'} store @param {string} key @returns {string} Empty if there is none. */
export function read(store, key) {
  try {
    return unsaved.get(key) ?? window[store].getItem(key) ?? '';
  } catch {
    return '';
  }
}

/** @param {'localStorage' | 'sessionStorage'} store @param {string} key @param {string} value */
export function write(store, key, value) {
  try {
    window[store].setItem(key, value);
    unsaved.delete(key);
  } catch {
    unsaved.set(key, value);
  }
}
