import { fromHex } from './bytes.js';
import { Refusal } from './errors.js';
import { EntityId, pack } from './msgpack.js';
import { memberOf } from './shapes.js';

/** @import { Shape } from './messages.js' */

/** The server's limit. It also stops a value that contains itself. */
const DEPTH_MAX = 32;
const ITEMS_MAX = 4096;

/**
 * Encodes a call's arguments. Only the shape can tell an entity id from a string, or 1.0 from 1.
 * @param {Shape | undefined} shape
 * @param {Record<string, unknown>} args
 * @throws {Refusal} `bad_arguments`, as the server would.
 */
export function encodeArguments(shape, args) {
  return pack(lowerStruct(shape?.members ?? [], args, 'args', 1));
}

/**
 * Turns a value into the form that `pack` takes.
 * @param {Shape | undefined} shape
 * @param {unknown} value
 * @param {string} path
 * @param {number} depth How many lists and maps enclose the value.
 * @returns {unknown}
 */
function lower(shape, value, path, depth) {
  const { type, members } = shape ?? { type: 'unit', members: [] };
  const member = (/** @type {string} */ name) => memberOf(shape, name);
  if (/^[ui](8|16|32|64|128)$/.test(type)) return lowerInteger(type, value, path);
  switch (type) {
    case 'unit':
      return null;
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
      return lowerVariant(members, value, path, depth);
    case 'option':
      return value === null || value === undefined ? null : lower(member('item'), value, path, depth);
    case 'list': {
      if (!Array.isArray(value)) return refuse(path, 'an array');
      checkCount(value.length, path);
      const inner = deeper(depth, path);
      return Array.from(value, (item, index) => lower(member('item'), item, `${path}[${index}]`, inner));
    }
    case 'map': {
      const inner = deeper(depth, path);
      const entries = entriesOf(value, path);
      checkCount(entries.length, path);
      return new Map(
        entries.map(([key, item], index) => [
          lower(member('key'), parseKey(member('key'), key), `a key of ${path}`, inner),
          lower(member('value'), item, `${path}[${typeof key === 'object' ? `entry ${index}` : key}]`, inner),
        ]),
      );
    }
    case 'struct':
      return lowerStruct(members, value, path, deeper(depth, path));
    default:
      throw new Refusal('bad_arguments', `${path} has the type ${type}, which this client does not know`);
  }
}

/** @param {Shape['members']} members @param {unknown} value @param {string} path @param {number} depth */
function lowerStruct(members, value, path, depth) {
  const given = new Map(entriesOf(value, path));
  return new Map(
    members
      .filter(({ name }) => given.get(name) !== undefined)
      .map(({ name, shape }) => [name, lower(shape, given.get(name), `${path}.${name}`, depth)]),
  );
}

/** @param {Shape['members']} variants @param {unknown} value @param {string} path @param {number} depth */
function lowerVariant(variants, value, path, depth) {
  const entries = typeof value === 'object' && value !== null ? entriesOf(value, path) : [];
  for (const { name, shape } of variants) {
    if (shape?.type === 'unit') {
      if (value === name) return name;
    } else if (entries.length === 1 && entries[0][0] === name) {
      return new Map([[name, lower(shape, entries[0][1], `${path}.${name}`, deeper(depth, path))]]);
    }
  }
  const forms = variants.map(({ name, shape }) => (shape?.type === 'unit' ? name : `{ ${name} }`));
  return refuse(path, `one of ${forms.join(', ')}`);
}

/** @param {number} count @param {string} path */
function checkCount(count, path) {
  if (count > ITEMS_MAX) refuse(path, `at most ${ITEMS_MAX} items long`);
}

/** @param {number} depth @param {string} path */
function deeper(depth, path) {
  return depth < DEPTH_MAX ? depth + 1 : refuse(path, `nested at most ${DEPTH_MAX} deep`);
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

/** @param {unknown} value @param {string} path @returns {[unknown, unknown][]} */
function entriesOf(value, path) {
  if (value instanceof Map) return [...value];
  if (typeof value !== 'object' || value === null || Array.isArray(value)) return refuse(path, 'an object');
  return Object.entries(value);
}

/** @param {string} path @param {string} expected @returns {never} */
function refuse(path, expected) {
  throw new Refusal('bad_arguments', `${path} must be ${expected}`);
}
