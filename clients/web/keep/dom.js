// Generated from clients/web/skirmish/dom.js by `npm run generate` in clients/web. Do not edit.

/** @typedef {Node | string | false | null | undefined} Child A string is text, never markup. */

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

/** @param {string} id */
export const button = (id) => element(id, HTMLButtonElement);

/**
 * Leaves unchanged text alone, so that calling it each frame costs no layout.
 * @param {string} id
 * @param {string} text
 */
export function setText(id, text) {
  const target = element(id, HTMLElement);
  if (target.textContent !== text) target.textContent = text;
}

/** @param {string} id @param {boolean} shown */
export function show(id, shown) {
  element(id, HTMLElement).toggleAttribute('hidden', !shown);
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[NoInfer<Tag>]>} properties
 * @param {Child[]} children
 */
export function make(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.flatMap((child) => child || []));
  return made;
}

/** @type {Map<string, string>} */
const filledFrom = new Map();

/**
 * Replaces an element's children only when what they show has changed: a button that is replaced loses a click.
 * @param {string} id
 * @param {unknown} facts All that `build` depends on.
 * @param {() => Child[]} build
 */
export function refill(id, facts, build) {
  const key = JSON.stringify(facts);
  if (filledFrom.get(id) === key) return;
  filledFrom.set(id, key);
  const target = element(id, HTMLElement);
  const focused = target.contains(document.activeElement) && document.activeElement?.id;
  target.replaceChildren(...build().flatMap((child) => child || []));
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
}

/** @param {string} id @param {() => void} submit */
export function onSubmit(id, submit) {
  element(id, HTMLFormElement).addEventListener('submit', (event) => {
    event.preventDefault();
    submit();
  });
}
