import { fromHex, toHex } from './bytes.js';
import { Refusal } from './errors.js';
import { EntityId, pack } from './msgpack.js';
import { Limit } from './protocol.js';
import { memberOf } from './shapes.js';

/** @import { Shape } from './protocol.js' */

/**
 * What to do with a name that a struct's shape lacks. The server would skip it, and run the call with a default.
 * @typedef {'refuse' | 'omit'} UnknownNames
 */
/**
 * Where a value lies in the arguments. `depth` counts the lists and maps that enclose it.
 * @typedef {{ path: string, depth: number, unknownNames: UnknownNames }} Place
 */

/**
 * Encodes a call's arguments. Only the shape can tell an entity id from a string, or 1.0 from 1.
 * @param {Shape | undefined} shape
 * @param {Record<string, unknown>} args
 * @param {UnknownNames} [unknownNames]
 * @throws {Refusal} `bad_arguments`, as the server would.
 */
export function encodeArguments(shape, args, unknownNames = 'refuse') {
  return pack(lowerStruct(shape?.members ?? [], args, { path: 'args', depth: 0, unknownNames }));
}

/**
 * Turns a value into the form that `pack` takes.
 * @param {Shape | undefined} shape
 * @param {unknown} value
 * @param {Place} place
 * @returns {unknown}
 */
function lower(shape, value, place) {
  const { path } = place;
  const { type, members } = shape ?? { type: 'unit', members: [] };
  if (/^[ui](8|16|32|64|128)$/.test(type)) return lowerInteger(type, value, path);
  switch (type) {
    case 'unit':
      return value === null || value === undefined ? null : refuse(path, 'null');
    case 'bool':
      return typeof value === 'boolean' ? value : refuse(path, 'a boolean');
    case 'string':
      return typeof value === 'string' ? value : refuse(path, 'a string');
    case 'f32':
    case 'f64': {
      const float = typeof value === 'number' && type === 'f32' ? Math.fround(value) : value;
      return Number.isFinite(float) ? float : refuse(path, `a finite ${type}`);
    }
    case 'bytes':
      return value instanceof Uint8Array ? value : refuse(path, 'a Uint8Array');
    case 'entity':
      return typeof value === 'string' && /^[0-9a-f]{32}$/i.test(value)
        ? new EntityId(fromHex(value))
        : refuse(path, '32 hex digits');
    case 'enum':
      return lowerVariant(members, value, place);
    case 'option':
      return value === null || value === undefined ? null : lower(memberOf(shape, 'item'), value, place);
    case 'list':
      return lowerList(memberOf(shape, 'item'), value, place);
    case 'map':
      return lowerMap(memberOf(shape, 'key'), memberOf(shape, 'value'), value, place);
    case 'struct':
      return lowerStruct(members, value, place);
    default:
      throw badArguments(`${path} has the type ${type}, which this client does not know`);
  }
}

/** @param {Shape | undefined} itemShape @param {unknown} value @param {Place} place */
function lowerList(itemShape, value, place) {
  const { path } = place;
  if (!Array.isArray(value)) return refuse(path, 'an array');
  checkCount(value.length, path);
  const inner = inside(place);
  return Array.from(value, (item, index) => lower(itemShape, item, { ...inner, path: `${path}[${index}]` }));
}

/**
 * @param {Shape | undefined} keyShape
 * @param {Shape | undefined} valueShape
 * @param {unknown} value
 * @param {Place} place
 */
function lowerMap(keyShape, valueShape, value, place) {
  const { path } = place;
  const inner = inside(place);
  const entries = entriesOf(value, path);
  checkCount(entries.length, path);

  const lowered = new Map();
  const packedKeys = new Set();
  for (const [index, [key, item]] of entries.entries()) {
    const loweredKey = lower(keyShape, parseKey(keyShape, key), { ...inner, path: `a key of ${path}` });
    const itemPath = `${path}[${typeof key === 'object' ? `entry ${index}` : key}]`;
    lowered.set(loweredKey, lower(valueShape, item, { ...inner, path: itemPath }));

    // Keys that differ here may be equal on the wire, where one entry would replace the other.
    const packedKey = toHex(pack(loweredKey));
    if (packedKeys.has(packedKey)) throw badArguments(`${itemPath} has the same key as an earlier entry`);
    packedKeys.add(packedKey);
  }
  return lowered;
}

/** @param {Shape['members']} members @param {unknown} value @param {Place} place */
function lowerStruct(members, value, place) {
  const { path } = place;
  const inner = inside(place);
  const given = new Map(entriesOf(value, path));
  if (place.unknownNames === 'refuse') checkNames(members, given, path);

  const lowered = new Map();
  for (const { name, shape } of members) {
    const field = given.has(name) ? given.get(name) : inherited(value, name);
    if (field !== undefined) lowered.set(name, lower(shape, field, { ...inner, path: `${path}.${name}` }));
  }
  return lowered;
}

/** @param {Shape['members']} members @param {Map<unknown, unknown>} given @param {string} path */
function checkNames(members, given, path) {
  for (const [key, field] of given) {
    if (field === undefined || members.some(({ name }) => name === key)) continue;
    const names = members.map(({ name }) => name).join(', ');
    throw badArguments(`${path}.${String(key)} does not exist: ${path} has ${names || 'no fields'}`);
  }
}

/**
 * A field that an instance has from its class, as through a getter. What every object or `Map` inherits is no field.
 * @param {any} struct
 * @param {string} name
 * @returns {unknown}
 */
function inherited(struct, name) {
  if (struct instanceof Map || name in Object.prototype) return undefined;
  return struct[name];
}

/** @param {Shape['members']} variants @param {unknown} value @param {Place} place */
function lowerVariant(variants, value, place) {
  const { path } = place;
  const entries = typeof value === 'object' && value !== null ? entriesOf(value, path) : [];
  for (const { name, shape } of variants) {
    if (shape?.type === 'unit') {
      if (value === name) return name;
    } else if (entries.length === 1 && entries[0][0] === name) {
      return new Map([[name, lower(shape, entries[0][1], { ...inside(place), path: `${path}.${name}` })]]);
    }
  }
  const forms = variants.map(({ name, shape }) => (shape?.type === 'unit' ? name : `{ ${name} }`));
  return refuse(path, `one of ${forms.join(', ')}`);
}

/** @param {number} count @param {string} path */
function checkCount(count, path) {
  if (count > Limit.ARGUMENT_ITEMS) refuse(path, `at most ${Limit.ARGUMENT_ITEMS} items long`);
}

/** @param {Place} place Of a list or a map. @returns {Place} */
function inside(place) {
  if (place.depth >= Limit.ARGUMENT_DEPTH) refuse(place.path, `nested at most ${Limit.ARGUMENT_DEPTH} deep`);
  return { ...place, depth: place.depth + 1 };
}

/** @param {string} type @param {unknown} value @param {string} path */
function lowerInteger(type, value, path) {
  if (typeof value === 'bigint' || (typeof value === 'number' && Number.isSafeInteger(value))) {
    const integer = BigInt(value);
    const truncate = type[0] === 'u' ? BigInt.asUintN : BigInt.asIntN;
    if (truncate(Number(type.slice(1)), integer) === integer) return integer;
  }
  return refuse(path, `an integer that fits ${type}`);
}

/**
 * An object's keys are strings whatever they stand for.
 * @param {Shape | undefined} shape
 * @param {unknown} key
 */
function parseKey(shape, key) {
  if (typeof key !== 'string' || !shape) return key;
  if (/^[ui]\d/.test(shape.type) && /^-?\d+$/.test(key)) return BigInt(key);
  if (/^f\d/.test(shape.type) && key.trim() !== '') return Number(key);
  if (shape.type === 'bool' && (key === 'true' || key === 'false')) return key === 'true';
  return key;
}

/**
 * A property whose value is undefined counts as absent.
 * @param {unknown} value
 * @param {string} path
 * @returns {[unknown, unknown][]}
 */
function entriesOf(value, path) {
  if (value instanceof Map) return [...value];
  // A promise, a `Set` or a `FormData` has no properties of its own, and would pass for an empty object.
  if (Object.prototype.toString.call(value) !== '[object Object]') return refuse(path, 'an object');
  return Object.entries(/** @type {object} */ (value)).filter(([, item]) => item !== undefined);
}

/** @param {string} path @param {string} expected @returns {never} */
function refuse(path, expected) {
  throw badArguments(`${path} must be ${expected}`);
}

/** @param {string} reason */
function badArguments(reason) {
  return new Refusal('bad_arguments', reason, { outcome: 'not_run' });
}
