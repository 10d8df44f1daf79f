/**
 * @template {HTMLElement} T
 * @param {string} id
 * @param {new () => T} type
 */
export function element(id, type) {
  const found = document.getElementById(id);
  if (!(found instanceof type)) throw new Error(`the page has no ${type.name} #${id}`);
  return found;
}

/**
 * Leaves unchanged text alone, so that calling it each frame costs no layout.
 * @param {string} id
 * @param {string} text
 */
export function setText(id, text) {
  const target = element(id, HTMLElement);
  if (target.textContent !== text) target.textContent = text;
}

/** @param {string} text A reason from the server, which may be a fragment. */
export function asSentence(text) {
  return text.charAt(0).toUpperCase() + text.slice(1) + (/[.!?]$/.test(text) ? '' : '.');
}

/**
 * Makes an element. A string among its children is text, never markup.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[NoInfer<Tag>]>} properties
 * @param {(Node | string | false | null | undefined)[]} children
 */
export function make(tag, properties, ...children) {
  const made = document.createElement(tag);
  Object.assign(made, properties);
  for (const child of children) {
    if (child) made.append(child);
  }
  return made;
}

/**
 * Replaces an element's children, and keeps the focus on the one with the same id.
 * @param {string} id
 * @param {(Node | string | false | null | undefined)[]} children
 */
export function refill(id, children) {
  const target = element(id, HTMLElement);
  const focused = target.contains(document.activeElement) && document.activeElement?.id;
  target.replaceChildren(...children.flatMap((child) => child || []));
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
}

/**
 * Handles a form. Until `submit` has finished, the form is locked, and its button says that it waits.
 * @param {string} id
 * @param {(event: SubmitEvent) => Promise<unknown>} submit
 */
export function onSubmit(id, submit) {
  const form = element(id, HTMLFormElement);
  form.addEventListener('submit', async (event) => {
    event.preventDefault();
    const button = event.submitter;
    if (!button || form.classList.contains('busy')) return;

    const label = button.textContent;
    setLocked(form, true);
    button.textContent = 'Waiting…';
    try {
      await submit(event);
    } finally {
      setLocked(form, false);
      button.textContent = label;
    }
  });
}

/** @param {HTMLFormElement} form @param {boolean} locked */
function setLocked(form, locked) {
  form.classList.toggle('busy', locked);
  for (const control of form.elements) {
    // A text field may have the focus, which `disabled` would take away. So it is made read-only instead.
    if (control.matches('input, textarea')) control.toggleAttribute('readonly', locked);
    if (control.matches('select, [type=button]')) control.toggleAttribute('disabled', locked);
  }
}

/**
 * Fades an element in and out.
 * @param {HTMLElement} target
 * @param {number} duration
 */
export function flash(target, duration) {
  for (const animation of target.getAnimations()) animation.cancel();
  return target.animate({ opacity: [0, 1, 1, 0], offset: [0, 0.06, 0.75, 1] }, duration);
}

/**
 * Says under a form what came of it.
 * @param {string} id
 * @param {string} text Empty to say nothing.
 * @param {'done' | 'refused' | 'unknown'} [tone]
 */
export function showResult(id, text, tone = 'done') {
  element(id, HTMLElement).dataset.tone = tone;
  setText(id, text);
}
