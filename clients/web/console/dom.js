/**
 * @typedef {Node | string | false | null | undefined} Child A string is text, never markup.
 * @typedef {string | number | boolean | null | undefined} Plain
 * @typedef {Record<string, Plain | ((event: any) => unknown) | Record<string, string>>} Attributes
 */

const HANDLERS = /** @type {const} */ (['onclick', 'onpointerenter', 'onpointerleave', 'onfocus', 'onblur']);

/** @param {string} id */
export function byId(id) {
  const found = document.getElementById(id);
  if (!found) throw new Error(`the page has no #${id}`);
  return found;
}

/** These turn the text around them, so that one player's name could pass for another's. */
const BIDI_CONTROLS = /[\u202a-\u202e\u2066-\u2069]/g;

/** @param {Node | string} child */
const tame = (child) => (typeof child === 'string' ? child.replace(BIDI_CONTROLS, '\ufffd') : child);

/** @param {(Child | Child[])[]} children */
const present = (children) => children.flat().flatMap((child) => (child ? tame(child) : []));

/**
 * @template {HTMLElement | SVGElement} T
 * @param {T} made @param {Attributes} attributes @param {(Child | Child[])[]} children
 */
function dress(made, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value === false || value === null || value === undefined) continue;
    if (typeof value === 'function') Object.assign(made, { [name]: value });
    else if (typeof value === 'object') for (const [key, it] of Object.entries(value)) made.style.setProperty(key, it);
    else made.setAttribute(name, value === true ? '' : String(value));
  }
  made.append(...present(children));
  return made;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag @param {Attributes} attributes @param {(Child | Child[])[]} children
 */
export const html = (tag, attributes = {}, ...children) => dress(document.createElement(tag), attributes, children);

/** @param {keyof SVGElementTagNameMap} tag @param {Attributes} attributes @param {(Child | Child[])[]} children */
export const svg = (tag, attributes, ...children) =>
  dress(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children);

/**
 * Makes an element's children like these by changing what differs, so that a poll disturbs no focus, selection or
 * transition. A child with a `data-key` is matched by that, and the others by their order.
 * @param {Element} target @param {(Child | Child[])[]} children
 */
export function update(target, ...children) {
  const focused = document.activeElement;
  reconcile(
    target,
    present(children).map((child) => (typeof child === 'string' ? new Text(child) : child)),
  );
  // A row that changes its place loses the focus on the way.
  if (focused instanceof HTMLElement && focused !== document.activeElement) focused.focus({ preventScroll: true });
}

/** @param {Node} node */
const identity = (node) => `${node.nodeName} ${node instanceof Element ? node.getAttribute('data-key') : ''}`;

/** @param {Element} target @param {Node[]} wanted */
function reconcile(target, wanted) {
  /** @type {Map<string, ChildNode[]>} */
  const spare = new Map();
  for (const node of [...target.childNodes].reverse()) {
    const alike = spare.get(identity(node));
    if (alike) alike.push(node);
    else spare.set(identity(node), [node]);
  }
  const kept = wanted.map((model) => {
    const old = spare.get(identity(model))?.pop();
    if (old) imitate(old, model);
    return old ?? model;
  });
  for (const node of [...spare.values()].flat()) node.remove();
  let next = target.firstChild;
  for (const node of kept) {
    if (node === next) next = next.nextSibling;
    else target.insertBefore(node, next);
  }
}

/** @param {Node} node @returns {node is HTMLElement | SVGElement} */
const isStyled = (node) => node instanceof HTMLElement || node instanceof SVGElement;

/** @param {Node} node @param {Node} model */
function imitate(node, model) {
  if (!isStyled(node) || !isStyled(model)) {
    if (node.nodeValue !== model.nodeValue) node.nodeValue = model.nodeValue;
    return;
  }
  for (const name of node.getAttributeNames()) if (!model.hasAttribute(name)) node.removeAttribute(name);
  for (const { name, value } of model.attributes) {
    if (node.getAttribute(name) === value) continue;
    // The content security policy refuses the attribute, and allows the property.
    if (name === 'style') node.style.cssText = value;
    else node.setAttribute(name, value);
  }
  for (const name of HANDLERS) if (node[name] !== model[name]) Object.assign(node, { [name]: model[name] });
  reconcile(node, [...model.childNodes]);
}
