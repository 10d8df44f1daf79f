import { unpackEach } from './msgpack.js';
import { EditKind, HeadBits } from './protocol.js';
import { isRecord, keyShapeOf, lift, shapeAt } from './values.js';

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
 * A `Map` compares keys by identity, so each that is edited gets an index of its keys by their contents.
 * @type {WeakMap<Map<unknown, unknown>, Map<string, unknown>>}
 */
const keyIndices = new WeakMap();

/**
 * Applies edits in place, so that each costs its own size and not that of its field.
 * @param {Values} values
 * @param {Kind} kind
 * @param {Uint8Array} bytes
 * @returns {Change[]}
 */
export function applyEdits(values, kind, bytes) {
  return [...unpackEach(bytes)].flatMap((edit) => {
    if (!Array.isArray(edit) || !Number.isInteger(edit[0])) throw new RangeError('an edit is not [number, ...]');
    const [head, ...steps] = edit;
    const field = kind.fields[Math.floor(head / EDIT_KIND_COUNT)];
    if (!field) throw new RangeError(`field ${Math.floor(head / EDIT_KIND_COUNT)} of ${kind.name} is not in the schema`);
    const type = CHANGE_TYPES[head % EDIT_KIND_COUNT];
    if (type === 'replaced' && steps.length <= 1) return refresh(values, field, steps);
    if (type !== 'removed' && steps.length === 0) throw new RangeError(`an edit to ${nameOf(field)} has no value`);
    const value = type === 'removed' ? undefined : steps.pop();
    return applyEdit(values, field, type, steps, value);
  });
}

/**
 * Takes the whole value of a field, or none, which may be what the client has already.
 * @param {Values} values
 * @param {Field} field
 * @param {unknown[]} given
 * @returns {Change[]}
 */
function refresh(values, field, given) {
  if (given.length === 0) return values.has(field) ? [applyEdit(values, field, 'removed', [], undefined)] : [];
  if (!values.has(field)) return [applyEdit(values, field, 'added', [], given[0])];
  const isSame = fingerprint(values.get(field)) === fingerprint(lift(field.shape, given[0]));
  return isSame ? [] : [applyEdit(values, field, 'modified', [], given[0])];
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
  const path = [];
  let { shape } = field;
  /** @type {unknown} */
  let container = values;
  /** @type {unknown} */
  let key = field;
  for (const step of steps) {
    container = itemOf(container, key);
    key = container instanceof Map ? ownKey(container, lift(keyShapeOf(shape), step)) : step;
    shape = shapeAt(shape, step);
    path.push(key);
  }
  const inserts = type === 'added';
  const before = inserts && Array.isArray(container) ? undefined : itemOf(container, key);
  const after = lift(shape, value);
  if (inserts !== (before === undefined) || !put(container, key, after, inserts)) {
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
 * @returns {boolean} Whether there is such a place.
 */
function put(container, key, item, inserts) {
  if (container instanceof Map) {
    if (item !== undefined) container.set(key, item);
    else if (container.delete(key)) keyIndices.get(container)?.delete(fingerprint(key));
  } else if (Array.isArray(container)) {
    if (typeof key !== 'number' || !Number.isInteger(key) || key < 0 || key > container.length) return false;
    container.splice(key, inserts ? 0 : 1, ...(item === undefined ? [] : [item]));
  } else if (isRecord(container)) {
    if (item === undefined) delete container[String(key)];
    else container[String(key)] = item;
  } else {
    return false;
  }
  return true;
}

/**
 * The key of the map that equals this one. A new key stands for itself from now on.
 * @param {Map<unknown, unknown>} map
 * @param {unknown} key
 */
function ownKey(map, key) {
  const index = keyIndices.get(map) ?? new Map(Array.from(map.keys(), (known) => [fingerprint(known), known]));
  keyIndices.set(map, index);
  const print = fingerprint(key);
  if (!index.has(print)) index.set(print, key);
  return index.get(print);
}

/** @param {unknown} value @returns {string} The same for equal values of one shape, and for no others. */
function fingerprint(value) {
  if (typeof value === 'string') return JSON.stringify(value);
  if (isRecord(value)) return `{${Object.entries(value).map(fingerprint).sort()}}`;
  if (value instanceof Map) return `{${Array.from(value, fingerprint).sort()}}`;
  return Array.isArray(value) || value instanceof Uint8Array ? `[${Array.from(value, fingerprint)}]` : String(value);
}

/** @param {Field} field */
function nameOf({ component, name }) {
  return `${component}.${name}`;
}
