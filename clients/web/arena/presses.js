// Generated from clients/web/realm/presses.js by `npm run generate` in clients/web. Do not edit.

// Tells a deliberate press of a button from the rest of a double click, a double tap, or a key that is held or struck
// twice. Such a repeat would send a call again, confirm a question unread, or hit whatever has moved under the pointer.

/** @typedef {{ atMs: number, byKey: boolean, x: number, y: number }} Press */

/** A press this soon after another is part of the same gesture. It is the usual limit for a double click. */
export const REPEAT_MS = 500;
/** How far apart the two taps of a double tap may land. */
const TAP_PIXELS_MAX = 40;

/** Makes every button of the page ignore repeats, except for those in an element that has `data-repeatable`. */
export function ignoreRepeatedPresses() {
  /** @type {Press | undefined} */
  let lastPress;

  /** @param {MouseEvent} click A browser also sends one for Enter and Space, and for Enter in a form's field. */
  function onClick(click) {
    const isRepeat = repeats(click, lastPress);
    lastPress = { atMs: click.timeStamp, byKey: click.detail === 0, x: click.clientX, y: click.clientY };
    const button = click.target instanceof Element && click.target.closest('button');
    if (isRepeat && button && !button.closest('[data-repeatable]')) {
      click.preventDefault();
      click.stopPropagation();
    }
  }

  /** @param {KeyboardEvent} event */
  function onKeyDown(event) {
    if (event.key !== 'Enter' && event.key !== ' ') {
      // Whoever types, or moves on with Tab, has begun something new.
      lastPress = undefined;
      return;
    }
    // A held key may wait for longer than REPEAT_MS before it starts to repeat.
    const isTyping = event.target instanceof HTMLTextAreaElement;
    if (event.key === 'Enter' && event.repeat && !isTyping) event.preventDefault();
  }

  addEventListener('click', onClick, { capture: true });
  addEventListener('keydown', onKeyDown, { capture: true });
}

/** @param {MouseEvent} click @param {Press | undefined} last */
function repeats(click, last) {
  // The browser counts a mouse's clicks in `detail`, by the user's own double-click speed. A key gives 0.
  if (click instanceof PointerEvent && click.pointerType === 'mouse') return click.detail > 1;
  if (!last || click.timeStamp - last.atMs >= REPEAT_MS) return false;
  if (click.detail === 0) return last.byKey;
  return Math.hypot(click.clientX - last.x, click.clientY - last.y) < TAP_PIXELS_MAX;
}
