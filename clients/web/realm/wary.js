import { make } from './dom.js';
import { REPEAT_MS } from './presses.js';

/**
 * A button for what cannot be undone. A press turns it to "Sure?", and a second one, after a pause, confirms.
 * @param {string} label
 * @param {() => void} act
 */
export function waryButton(label, act) {
  const button = make('button', { type: 'button', className: 'quiet' }, label);
  let pause = 0;

  function arm() {
    button.textContent = 'Sure?';
    button.classList.add('armed');
    // `disabled` would take the focus away.
    button.ariaDisabled = 'true';
    clearTimeout(pause);
    pause = setTimeout(() => (button.ariaDisabled = null), REPEAT_MS);
  }

  function disarm() {
    button.textContent = label;
    button.classList.remove('armed');
    button.ariaDisabled = null;
    clearTimeout(pause);
  }

  button.onclick = () => {
    if (button.classList.contains('armed') && !button.ariaDisabled) {
      disarm();
      act();
    } else {
      arm();
    }
  };
  button.onblur = disarm;
  return button;
}
