// Applies the edits of a frame to an entity's fields. "Edits" in docs/protocol.md gives the format.
import { unpackEach } from './msgpack.js';
import { EditKind, HeadBits } from './protocol.js';
import { fromWire, isRecord, keyShapeOf, shapeAt } from './values.js';

/** @import { Field, Kind } from './protocol.js' */

/**
 * @typedef {object} Change
 * @property {'added' | 'removed' | 'replaced' | 'modified'} type
 * @property {string} component
 * @property {string} field
 * @property {unknown[]} path The indices, keys and names that lead into the field's value. Empty for the whole field.
 * @property {unknown} before Undefined if it was added.
 * @property {unknown} after Undefined if it was removed.
 */
/** @typedef {Map<Field, unknown>} Values */

/** @type {Record<number, Change['type']>} */
const CHANGE_TYPES = {
  [EditKind.ADDED]: 'added',
  [EditKind.REMOVED]: 'removed',
  [EditKind.REPLACED]: 'replaced',
  [EditKind.MODIFIED]: 'modified',
};
const EDIT_KIND_COUNT = 2 ** HeadBits.EDIT_KIND;

/**
 * For each `Map` that has been edited, its keys by fingerprint. An edit names a key by its contents, but a `Map`
 * compares objects by identity.
 * @type {WeakMap<Map<unknown, unknown>, Map<string, unknown>>}
 */
const keyIndices = new WeakMap();

/**
 * Changes the values in place, so that a small edit to a large field is cheap.
 * @param {Values} values
 * @param {Kind} kind
 * @param {Uint8Array} bytes
 * @returns {Change[]}
 */
export function applyEdits(values, kind, bytes) {
  const edits = [...unpackEach(bytes)];
  const changes = [];
  for (const edit of edits) {
    const { field, type, steps, value } = parseEdit(edit, kind);
    const replacesField = type === 'replaced' && steps.length === 0;
    const change = replacesField ? replaceField(values, field, value) : applyEdit(values, field, type, steps, value);
    if (change) changes.push(change);
  }
  return changes;
}

/**
 * Takes `[head, ...steps, value]` apart. A removal has no value, and the replacement of a whole field may have none.
 * @param {unknown} edit
 * @param {Kind} kind
 */
function parseEdit(edit, kind) {
  if (!Array.isArray(edit) || !Number.isInteger(edit[0])) throw new RangeError('an edit is not [number, ...]');

  const [head, ...steps] = edit;
  const fieldIndex = Math.floor(head / EDIT_KIND_COUNT);
  const field = kind.fields[fieldIndex];
  if (!field) throw new RangeError(`field ${fieldIndex} of ${kind.name} is not in the schema`);

  const type = CHANGE_TYPES[head % EDIT_KIND_COUNT];
  const needsValue = type === 'added' || type === 'modified';
  if (needsValue && steps.length === 0) throw new RangeError(`an edit to ${nameOf(field)} has no value`);

  const value = type === 'removed' ? undefined : steps.pop();
  return { field, type, steps, value };
}

/**
 * Sets a whole field. The server does not know what the client had, so the type of the change is worked out here.
 * @param {Values} values
 * @param {Field} field
 * @param {unknown} value Undefined hides the field.
 * @returns {Change | undefined} Undefined if the field was like that already.
 */
function replaceField(values, field, value) {
  const isShown = values.has(field);
  if (value === undefined) return isShown ? applyEdit(values, field, 'removed', [], undefined) : undefined;
  if (!isShown) return applyEdit(values, field, 'added', [], value);

  const isSame = fingerprint(values.get(field)) === fingerprint(fromWire(field.shape, value));
  return isSame ? undefined : applyEdit(values, field, 'modified', [], value);
}

/**
 * @param {Values} values
 * @param {Field} field
 * @param {Change['type']} type
 * @param {unknown[]} steps
 * @param {unknown} value
 * @returns {Change}
 */
function applyEdit(values, field, type, steps, value) {
  // Follow the steps to the container and the key that the edit is for.
  const path = [];
  let { shape } = field;
  /** @type {unknown} */
  let container = values;
  /** @type {unknown} */
  let key = field;
  for (const step of steps) {
    container = itemOf(container, key);
    key = container instanceof Map ? internKey(container, fromWire(keyShapeOf(shape), step)) : step;
    shape = shapeAt(shape, step);
    path.push(key);
  }

  // An insertion into a list moves the item at its index along, and so replaces nothing.
  const inserts = type === 'added';
  const before = inserts && Array.isArray(container) ? undefined : itemOf(container, key);
  const after = fromWire(shape, value);
  const fits = inserts ? before === undefined : before !== undefined;
  if (!fits || !put(container, key, after, inserts)) {
    throw new RangeError(`an edit to ${nameOf(field)} does not fit its value: nothing can be ${type} there`);
  }
  return { type, component: field.component, field: field.name, path, before, after };
}

/** @param {unknown} container @param {unknown} key @returns {unknown} */
function itemOf(container, key) {
  if (container instanceof Map) return container.get(key);
  if (Array.isArray(container)) return typeof key === 'number' ? container[key] : undefined;
  return isRecord(container) ? container[String(key)] : undefined;
}

/**
 * @param {unknown} container
 * @param {unknown} key
 * @param {unknown} item Undefined removes it.
 * @param {boolean} inserts
 * @returns {boolean} False if the container cannot hold such a key.
 */
function put(container, key, item, inserts) {
  if (container instanceof Map) {
    if (item === undefined) {
      container.delete(key);
      keyIndices.get(container)?.delete(fingerprint(key));
    } else {
      container.set(key, item);
    }
  } else if (Array.isArray(container)) {
    if (typeof key !== 'number' || !Number.isInteger(key) || key < 0 || key > container.length) return false;
    if (inserts) container.splice(key, 0, item);
    else if (item === undefined) container.splice(key, 1);
    else container[key] = item;
  } else if (isRecord(container)) {
    if (item === undefined) delete container[String(key)];
    else container[String(key)] = item;
  } else {
    return false;
  }
  return true;
}

/**
 * Returns the map's own key object that has the same contents as `key`. If there is none, `key` becomes that object.
 * @param {Map<unknown, unknown>} map
 * @param {unknown} key
 */
function internKey(map, key) {
  const index = keyIndices.get(map) ?? new Map(Array.from(map.keys(), (known) => [fingerprint(known), known]));
  keyIndices.set(map, index);

  const keyFingerprint = fingerprint(key);
  if (!index.has(keyFingerprint)) index.set(keyFingerprint, key);
  return index.get(keyFingerprint);
}

/**
 * Two values of one shape have the same fingerprint exactly if their contents are equal.
 * @param {unknown} value
 * @returns {string}
 */
function fingerprint(value) {
  if (typeof value === 'string') return JSON.stringify(value);
  if (isRecord(value)) return `{${Object.entries(value).map(fingerprint).sort()}}`;
  if (value instanceof Map) return `{${Array.from(value, fingerprint).sort()}}`;
  if (Array.isArray(value) || value instanceof Uint8Array) return `[${Array.from(value, fingerprint)}]`;
  return String(value);
}

/** @param {Field} field */
function nameOf({ component, name }) {
  return `${component}.${name}`;
}
