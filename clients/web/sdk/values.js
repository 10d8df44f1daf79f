// Values from the server, in the forms that docs/web-client.md promises.
import { unpack } from './msgpack.js';
import { memberOf } from './shapes.js';

/** @import { Shape } from './protocol.js' */

/**
 * Decodes one MessagePack value. An absent or empty field counts as nil.
 * @param {Uint8Array | undefined} bytes
 * @param {Shape} [shape]
 */
export function decodeValue(bytes, shape) {
  if (!bytes?.length) return null;
  return fromWire(shape, unpack(bytes));
}

/**
 * The arguments of a call from the server, for which the schema has no shape.
 * @param {Uint8Array} bytes
 * @returns {Record<string, unknown>}
 */
export function decodeArguments(bytes) {
  const value = decodeValue(bytes) ?? Object.create(null);
  if (!isRecord(value)) throw new RangeError('expected a MessagePack map');
  return value;
}

/** @param {unknown} value @returns {value is Record<string, unknown>} */
export const isRecord = (value) => typeof value === 'object' && value !== null && Object.getPrototypeOf(value) === null;

/**
 * Converts a result of `unpack` to the form that a game gets. A struct, or a map with scalar keys, becomes an object.
 * Any other map stays a `Map`.
 * @param {Shape | undefined} shape Without it, a map's own keys decide whether it is an object or a `Map`.
 * @param {unknown} value
 * @returns {unknown}
 */
export function fromWire(shape, value) {
  if (Array.isArray(value)) return value.map((item) => fromWire(shapeAt(shape, 0), item));
  if (!(value instanceof Map)) return value;

  const keyShape = keyShapeOf(shape);
  const hasScalarKeys = keyShape ? isScalar(keyShape) : [...value.keys()].every((key) => typeof key !== 'object');
  if (!hasScalarKeys) {
    return new Map(Array.from(value, ([key, item]) => [fromWire(keyShape, key), fromWire(shapeAt(shape, key), item)]));
  }

  // With no prototype, "__proto__" and "constructor" are keys like any other.
  const record = Object.create(null);
  for (const [key, item] of value) record[String(key)] = fromWire(shapeAt(shape, key), item);
  return record;
}

/**
 * The shape of what lies one step inside a value.
 * @param {Shape | undefined} shape
 * @param {unknown} step
 */
export function shapeAt(shape, step) {
  const container = unwrapOption(shape);
  if (container?.type === 'list') return memberOf(container, 'item');
  return memberOf(container, container?.type === 'map' ? 'value' : step);
}

/** @param {Shape | undefined} shape */
export function keyShapeOf(shape) {
  const container = unwrapOption(shape);
  return container?.type === 'map' ? memberOf(container, 'key') : undefined;
}

/** @param {Shape | undefined} shape */
function unwrapOption(shape) {
  return shape?.type === 'option' ? memberOf(shape, 'item') : shape;
}

/** @param {Shape} shape */
function isScalar({ type, members }) {
  if (type === 'enum') return members.every(({ shape }) => shape?.type === 'unit');
  return /^(bool|string|entity|[uif]\d+)$/.test(type);
}
