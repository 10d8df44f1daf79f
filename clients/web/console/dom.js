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

/** These characters reverse the text near them, with which one player's name could pass for another's. */
const BIDI_CONTROLS = /[\u202a-\u202e\u2066-\u2069]/g;

/** @param {Node | string} child */
const maskBidiControls = (child) => (typeof child === 'string' ? child.replace(BIDI_CONTROLS, '\ufffd') : child);

/** @param {(Child | Child[])[]} children */
const flattenChildren = (children) => children.flat().flatMap((child) => (child ? maskBidiControls(child) : []));

/**
 * @template {HTMLElement | SVGElement} T
 * @param {T} element @param {Attributes} attributes @param {(Child | Child[])[]} children
 */
function populate(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value === false || value === null || value === undefined) continue;

    if (typeof value === 'function') {
      Object.assign(element, { [name]: value });
    } else if (typeof value === 'object') {
      for (const [property, setting] of Object.entries(value)) element.style.setProperty(property, setting);
    } else {
      element.setAttribute(name, value === true ? '' : String(value));
    }
  }
  element.append(...flattenChildren(children));
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag @param {Attributes} attributes @param {(Child | Child[])[]} children
 */
export const html = (tag, attributes = {}, ...children) => populate(document.createElement(tag), attributes, children);

/** @param {keyof SVGElementTagNameMap} tag @param {Attributes} attributes @param {(Child | Child[])[]} children */
export const svg = (tag, attributes, ...children) =>
  populate(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children);

/**
 * Gives an element these children by patching the ones that it has, so that a poll disturbs no focus, selection or
 * transition. A child with a `data-key` is matched by that key, and the others by their order.
 * @param {Element} target @param {(Child | Child[])[]} children
 */
export function update(target, ...children) {
  const focused = document.activeElement;
  reconcile(
    target,
    flattenChildren(children).map((child) => (typeof child === 'string' ? new Text(child) : child)),
  );
  // Moving a node takes the focus from it, as when a row changes its place.
  if (focused instanceof HTMLElement && focused !== document.activeElement) focused.focus({ preventScroll: true });
}

/** @param {Node} node */
const matchKey = (node) => `${node.nodeName} ${node instanceof Element ? node.getAttribute('data-key') : ''}`;

/** @param {Element} target @param {Node[]} wantedChildren */
function reconcile(target, wantedChildren) {
  /** @type {Map<string, ChildNode[]>} The present children by key, last first, so that `pop` takes them in order. */
  const reusable = new Map();
  for (const node of [...target.childNodes].reverse()) {
    const alike = reusable.get(matchKey(node));
    if (alike) alike.push(node);
    else reusable.set(matchKey(node), [node]);
  }

  const kept = [];
  for (const wanted of wantedChildren) {
    const old = reusable.get(matchKey(wanted))?.pop();
    if (old) patch(old, wanted);
    kept.push(old ?? wanted);
  }
  for (const node of [...reusable.values()].flat()) node.remove();

  let next = target.firstChild;
  for (const node of kept) {
    if (node === next) next = next.nextSibling;
    else target.insertBefore(node, next);
  }
}

/** @param {Node} node @returns {node is HTMLElement | SVGElement} */
const isStyled = (node) => node instanceof HTMLElement || node instanceof SVGElement;

/** @param {Node} node @param {Node} wanted */
function patch(node, wanted) {
  if (!isStyled(node) || !isStyled(wanted)) {
    if (node.nodeValue !== wanted.nodeValue) node.nodeValue = wanted.nodeValue;
    return;
  }

  for (const name of node.getAttributeNames()) {
    if (!wanted.hasAttribute(name)) node.removeAttribute(name);
  }
  for (const { name, value } of wanted.attributes) {
    if (node.getAttribute(name) === value) continue;
    // The content security policy forbids setting the `style` attribute, but allows the `style` property.
    if (name === 'style') node.style.cssText = value;
    else node.setAttribute(name, value);
  }
  for (const name of HANDLERS) {
    if (node[name] !== wanted[name]) Object.assign(node, { [name]: wanted[name] });
  }

  reconcile(node, [...wanted.childNodes]);
}
