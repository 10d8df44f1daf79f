import { html, update } from './dom.js';
import { count, counted } from './format.js';
import { entityLink, faint, foreign, isId } from './widgets.js';

const OPEN_DEPTH_MAX = 2;
const OPEN_ENTRIES_MAX = 12;
const ENTRIES_STEP = 100;
const PREVIEW_CHARS_MAX = 80;

/** @param {unknown} value @returns {value is object} */
const isBranch = (value) => typeof value === 'object' && value !== null && Object.keys(value).length > 0;

/** @param {unknown} value */
function leaf(value) {
  if (typeof value === 'string') return isId(value) ? entityLink(value) : html('q', {}, foreign(value));
  if (typeof value === 'object') return faint(value === null ? 'none' : 'empty');
  return html('span', { class: 'literal' }, String(value));
}

/** A JSON value, whose branches stay as they were folded while the value changes. */
export class Tree {
  element = html('div', { class: 'tree' });
  /** @type {unknown} */
  #value;
  /** @type {Map<string, boolean>} Whether the operator has opened or closed a branch, by its path. */
  #opened = new Map();
  /** @type {Map<string, number>} How many entries of a branch are shown, by its path. */
  #entriesMax = new Map();

  /** @param {unknown} value */
  show(value) {
    this.#value = value;
    update(this.element, isBranch(value) ? this.#list(value, []) : leaf(value));
  }

  /** @param {object} value @param {string[]} path @returns {HTMLElement} */
  #list(value, path) {
    const entries = Object.entries(value);
    const id = JSON.stringify(path);
    const shown = this.#entriesMax.get(id) ?? ENTRIES_STEP;
    const onclick = () => {
      this.#entriesMax.set(id, shown + ENTRIES_STEP);
      this.show(this.#value);
    };
    const left = entries.length - shown;
    return html(
      'ul',
      {},
      entries.slice(0, shown).map(([key, it]) => html('li', { 'data-key': key }, this.#entry(key, it, [...path, key]))),
      left > 0 && html('li', {}, html('button', { type: 'button', onclick }, `Show more (${count(left)} left)`)),
    );
  }

  /** @param {string} key @param {unknown} value @param {string[]} path */
  #entry(key, value, path) {
    const label = html('span', { class: 'key' }, isId(key) ? entityLink(key) : foreign(key));
    if (!isBranch(value)) return html('div', { class: 'entry' }, label, leaf(value));

    const id = JSON.stringify(path);
    const size = Object.keys(value).length;
    const open = this.#opened.get(id) ?? (path.length <= OPEN_DEPTH_MAX && size <= OPEN_ENTRIES_MAX);
    /** @param {MouseEvent} event */
    const onclick = (event) => {
      if (event.target instanceof HTMLAnchorElement) return;
      event.preventDefault();
      this.#opened.set(id, !open);
      this.show(this.#value);
    };
    const summary = html('summary', { onclick }, label, !open && html('bdi', { class: 'preview' }, preview(value)));
    return html('details', { open }, summary, open && this.#list(value, path));
  }
}

/** @param {object} value */
function preview(value) {
  const entries = Object.entries(value);
  if (entries.length > OPEN_ENTRIES_MAX) return counted(entries.length, 'entry', 'entries');
  const brief = entries.map(([key, it]) => {
    const text = isBranch(it) ? '…' : JSON.stringify(it);
    return Array.isArray(value) ? text : `${key}: ${text}`;
  });
  const text = brief.join(', ');
  return text.length > PREVIEW_CHARS_MAX ? `${text.slice(0, PREVIEW_CHARS_MAX)}…` : text;
}
