import { ApiError } from './api.js';
import { byId, html } from './dom.js';
import { sentence } from './format.js';
import { REPEAT_MS } from './presses.js';

/** @import { Child } from './dom.js' */

const TOAST_MS = 8000;

/** @param {Child | Child[]} text @param {'good' | 'bad'} tone */
export function toast(text, tone = 'good') {
  const note = html('p', { class: `toast ${tone}` }, text);
  byId('toasts').append(note);
  setTimeout(() => note.remove(), TOAST_MS);
}

/** @param {Child | Child[]} title @param {(Child | Child[])[]} body @param {HTMLElement} [confirm] */
export function openDialog(title, body, confirm) {
  const onclick = () => dialog.close();
  const cancel = html('button', { type: 'button', onclick }, confirm ? 'Cancel' : 'Close');
  const form = html(
    'form',
    {},
    html('h2', { id: 'dialog-title' }, title),
    ...body,
    html('footer', {}, cancel, confirm),
  );
  /** @type {HTMLDialogElement} */
  const dialog = html('dialog', { 'aria-labelledby': 'dialog-title' }, form);
  dialog.onclose = () => dialog.remove();
  form.onsubmit = (event) => event.preventDefault();
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/**
 * Asks before a change. The dialog stays open, with the reason, if `act` fails.
 * @param {object} question
 * @param {Child | Child[]} question.title
 * @param {Child[]} question.body
 * @param {string} question.verb
 * @param {boolean} [question.isHarmful]
 * @param {() => Promise<Child | Child[]>} act Makes the change, and resolves to the text that reports it.
 */
export function ask({ title, body, verb, isHarmful }, act) {
  const problem = html('p', { class: 'problem', role: 'alert' });
  // It starts disabled, so that the gesture which opened the dialog cannot confirm it. `disabled` would take the focus.
  const confirm = html('button', { class: isHarmful ? 'danger' : 'primary', 'aria-disabled': 'true' }, verb);
  setTimeout(() => (confirm.ariaDisabled = null), REPEAT_MS);

  const dialog = openDialog(title, [body, problem], confirm);
  dialog.addEventListener('submit', async () => {
    if (confirm.ariaDisabled) return;

    confirm.ariaDisabled = 'true';
    problem.textContent = '';
    try {
      const report = await act();
      dialog.close();
      if (report) toast(report);
    } catch (error) {
      const isInDoubt = error instanceof ApiError && error.isInDoubt;
      problem.textContent = sentence(error) + (isInDoubt ? ' It may have been done: see the audit log.' : '');
      if (!dialog.open) toast(problem.textContent, 'bad');
    }
    confirm.ariaDisabled = null;
  });
  return dialog;
}
