import { colourOf } from './colours.js';
import { html } from './dom.js';
import { fromNow, moment, percent, plain } from './format.js';

/** @import { Attributes, Child } from './dom.js' */

/** @param {string} page @param {Record<string, string>} query */
export function href(page, query = {}) {
  const text = String(new URLSearchParams(query));
  return `#/${page}${text && `?${text}`}`;
}

/** @param {string} text */
export const isId = (text) => /^[0-9a-f]{32}$/.test(text);

/** @param {string} id */
const shortId = (id) => `${id.slice(0, 6)}…${id.slice(-6)}`;

/** @param {string} id */
export const entityLink = (id) => html('a', { class: 'id', href: href('entity', { id }), title: id }, shortId(id));

/** @param {string} account */
export const playerHref = (account) => href(`players/${account}`);

/** @param {string} account */
export const accountLink = (account) =>
  html('a', { class: 'id', href: playerHref(account), title: account }, shortId(account));

/** A player's text, whose direction marks must not reorder what stands beside it. @param {string} text */
export const foreign = (text) => html('bdi', {}, text);

/** @param {string} text */
export const faint = (text) => html('span', { class: 'faint' }, text);

/** @param {string} text @param {'' | 'good' | 'warn' | 'bad'} tone */
export const badge = (text, tone = '') => html('span', { class: `badge ${tone}` }, text);

/** @param {string} name */
export const podChip = (name) => html('span', { class: 'pod', style: { '--pod': colourOf(name) }, title: name }, name);

/** @param {string} time */
export const relativeTime = (time) => html('time', { datetime: time, title: moment(time) }, fromNow(time));

/** @param {string} time */
export const exactTime = (time) => html('time', { datetime: time, title: time }, moment(time));

/** The members of an object as `name value` pairs. @param {unknown} object */
export function particulars(object) {
  const members = typeof object === 'object' ? Object.entries(object ?? {}) : [['', object]];
  const pairs = members.map(([name, value]) => {
    const text = plain(value);
    return html('span', {}, faint(`${name} `), isId(text) ? entityLink(text) : foreign(text), ' ');
  });
  return html('div', { class: 'particulars' }, pairs);
}

/** An entry of a `dl`. @param {string} term @param {(Child | Child[])[]} value */
export const fact = (term, ...value) => html('div', {}, html('dt', {}, term), html('dd', {}, ...value));

/** @param {number} share @param {string} [colour] */
export function meter(share, colour) {
  const style = { width: percent(Math.min(share, 1)), ...(colour && { background: colour }) };
  return html('span', { class: 'meter' }, percent(share), html('span', {}, html('i', { style })));
}

/** @param {string} title @param {(Child | Child[])[]} tools */
export const heading = (title, ...tools) => html('header', { class: 'heading' }, html('h1', {}, title), ...tools);

/** @param {Child | Child[]} title @param {(Child | Child[])[]} body */
export const card = (title, ...body) =>
  html(
    'section',
    { class: 'card' },
    html('header', {}, typeof title === 'string' ? html('h2', {}, title) : title),
    ...body,
  );

/** @param {string} text */
export const empty = (text) => html('p', { class: 'empty' }, text);

/** @param {Record<string, string>} values By their labels. */
export const figures = (values) =>
  Object.entries(values).map(([label, value]) => html('div', {}, html('dt', {}, label), html('dd', {}, value)));

/** @param {string} label @param {HTMLElement} control @param {string} [hint] */
export const field = (label, control, hint) =>
  html('div', {}, html('label', { class: 'field' }, label, control), hint && html('p', { class: 'hint' }, hint));

/** @param {[value: string, label: string][]} choices */
export const options = (choices) =>
  choices.map(([value, label]) => html('option', { value, 'data-key': value }, label));

/** The key `/` focuses this box. @param {string} label @param {Attributes} attributes */
export const searchBox = (label, attributes) =>
  html('input', {
    type: 'search',
    placeholder: label,
    spellcheck: 'false',
    'aria-label': label,
    'aria-keyshortcuts': '/',
    ...attributes,
  });
