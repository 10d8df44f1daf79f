// Checks a call's arguments against the schema, and encodes them. What the server would refuse is refused here first.
import { fromHex, toHex } from './bytes.js';
import { notSent } from './errors.js';
import { EntityId, pack } from './msgpack.js';
import { Limit } from './protocol.js';
import { memberOf } from './shapes.js';

/** @import { Shape } from './protocol.js' */

/**
 * What to do with a name that a struct's shape lacks. The server would skip it, and run the call with a default.
 * @typedef {'refuse' | 'omit'} UnknownNames
 */
/**
 * Where a value lies in the arguments. `path` is for error messages, and `depth` counts the enclosing lists and maps.
 * @typedef {{ path: string, depth: number, unknownNames: UnknownNames }} Context
 */

/**
 * Encodes a call's arguments. Only the shape can tell an entity id from a string, or 1.0 from 1.
 * @param {Shape | undefined} shape
 * @param {Record<string, unknown>} args
 * @param {UnknownNames} [unknownNames]
 * @throws {Refusal} `bad_arguments`, as the server would.
 */
export function encodeArguments(shape, args, unknownNames = 'refuse') {
  return pack(structToWire(shape?.members ?? [], args, { path: 'args', depth: 0, unknownNames }));
}

/**
 * Turns a value into the form that `pack` takes.
 * @param {Shape | undefined} shape
 * @param {unknown} value
 * @param {Context} context
 * @returns {unknown}
 */
function toWire(shape, value, context) {
  const { path } = context;
  const { type, members } = shape ?? { type: 'unit', members: [] };
  if (/^[ui](8|16|32|64|128)$/.test(type)) return integerToWire(type, value, path);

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
      return variantToWire(members, value, context);
    case 'option':
      return value === null || value === undefined ? null : toWire(memberOf(shape, 'item'), value, context);
    case 'list':
      return listToWire(memberOf(shape, 'item'), value, context);
    case 'map':
      return mapToWire(memberOf(shape, 'key'), memberOf(shape, 'value'), value, context);
    case 'struct':
      return structToWire(members, value, context);
    default:
      throw badArguments(`${path} has the type ${type}, which this client does not know`);
  }
}

/** @param {Shape | undefined} itemShape @param {unknown} value @param {Context} context */
function listToWire(itemShape, value, context) {
  const { path } = context;
  if (!Array.isArray(value)) return refuse(path, 'an array');
  checkCount(value.length, path);

  const inner = descend(context);
  return Array.from(value, (item, index) => toWire(itemShape, item, { ...inner, path: `${path}[${index}]` }));
}

/**
 * @param {Shape | undefined} keyShape
 * @param {Shape | undefined} valueShape
 * @param {unknown} value
 * @param {Context} context
 */
function mapToWire(keyShape, valueShape, value, context) {
  const { path } = context;
  const inner = descend(context);
  const entries = entriesOf(value, path);
  checkCount(entries.length, path);

  const wireMap = new Map();
  const packedKeys = new Set();
  for (const [index, [key, item]] of entries.entries()) {
    const wireKey = toWire(keyShape, parseKey(keyShape, key), { ...inner, path: `a key of ${path}` });
    const itemPath = `${path}[${typeof key === 'object' ? `entry ${index}` : key}]`;
    wireMap.set(wireKey, toWire(valueShape, item, { ...inner, path: itemPath }));

    // Keys that differ here may be equal on the wire, where one entry would replace the other.
    const packedKey = toHex(pack(wireKey));
    if (packedKeys.has(packedKey)) throw badArguments(`${itemPath} has the same key as an earlier entry`);
    packedKeys.add(packedKey);
  }
  return wireMap;
}

/** @param {Shape['members']} members @param {unknown} value @param {Context} context */
function structToWire(members, value, context) {
  const { path } = context;
  const inner = descend(context);
  const given = new Map(entriesOf(value, path));
  if (context.unknownNames === 'refuse') checkNames(members, given, path);

  const wireMap = new Map();
  for (const { name, shape } of members) {
    const field = given.has(name) ? given.get(name) : inheritedField(value, name);
    if (field !== undefined) wireMap.set(name, toWire(shape, field, { ...inner, path: `${path}.${name}` }));
  }
  return wireMap;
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
 * Reads a field that an instance gets from its class, such as a getter. The members of `Object` and `Map` do not count.
 * @param {any} struct
 * @param {string} name
 * @returns {unknown}
 */
function inheritedField(struct, name) {
  if (struct instanceof Map || name in Object.prototype) return undefined;
  return struct[name];
}

/** @param {Shape['members']} variants @param {unknown} value @param {Context} context */
function variantToWire(variants, value, context) {
  const { path } = context;
  const entries = typeof value === 'object' && value !== null ? entriesOf(value, path) : [];
  for (const { name, shape } of variants) {
    if (shape?.type === 'unit') {
      if (value === name) return name;
    } else if (entries.length === 1 && entries[0][0] === name) {
      return new Map([[name, toWire(shape, entries[0][1], { ...descend(context), path: `${path}.${name}` })]]);
    }
  }

  const forms = variants.map(({ name, shape }) => (shape?.type === 'unit' ? name : `{ ${name} }`));
  return refuse(path, `one of ${forms.join(', ')}`);
}

/** @param {number} count @param {string} path */
function checkCount(count, path) {
  if (count > Limit.ARGUMENT_ITEMS) refuse(path, `at most ${Limit.ARGUMENT_ITEMS} items long`);
}

/**
 * Gives the context for the items of a list or a map. The limit on depth also stops a value that contains itself.
 * @param {Context} context
 * @returns {Context}
 */
function descend(context) {
  if (context.depth >= Limit.ARGUMENT_DEPTH) refuse(context.path, `nested at most ${Limit.ARGUMENT_DEPTH} deep`);
  return { ...context, depth: context.depth + 1 };
}

/** @param {string} type @param {unknown} value @param {string} path */
function integerToWire(type, value, path) {
  if (typeof value === 'bigint' || (typeof value === 'number' && Number.isSafeInteger(value))) {
    const integer = BigInt(value);
    const truncate = type[0] === 'u' ? BigInt.asUintN : BigInt.asIntN;
    if (truncate(Number(type.slice(1)), integer) === integer) return integer;
  }
  return refuse(path, `an integer that fits ${type}`);
}

/**
 * Converts a key back to the type that the map's shape asks for, because an object turns all its keys into strings.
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
  return notSent('bad_arguments', reason);
}
