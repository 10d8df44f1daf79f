// Values from the server, in the forms that docs/web-client.md promises.
import { unpack } from './msgpack.js';
import { memberOf } from './shapes.js';

/** @import { Shape } from './protocol.js' */

/**
 * No bytes at all, which is protobuf's default, is nil.
 * @param {Uint8Array | undefined} bytes
 * @param {Shape} [shape]
 */
export const decodeValue = (bytes, shape) => (bytes?.length ? lift(shape, unpack(bytes)) : null);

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
 * Turns what `unpack` gave into what a program gets.
 * @param {Shape | undefined} shape Without it, a map's own keys decide whether it is an object or a `Map`.
 * @param {unknown} value
 * @returns {unknown}
 */
export function lift(shape, value) {
  if (Array.isArray(value)) return value.map((item) => lift(shapeAt(shape, 0), item));
  if (!(value instanceof Map)) return value;
  const keyShape = keyShapeOf(shape);
  if (keyShape ? !isScalar(keyShape) : [...value.keys()].some((key) => typeof key === 'object')) {
    return new Map(Array.from(value, ([key, item]) => [lift(keyShape, key), lift(shapeAt(shape, key), item)]));
  }
  // With no prototype, "__proto__" and "constructor" are keys like any other.
  const record = Object.create(null);
  for (const [key, item] of value) record[String(key)] = lift(shapeAt(shape, key), item);
  return record;
}

/**
 * The shape of what lies one step inside a value.
 * @param {Shape | undefined} shape
 * @param {unknown} step
 */
export function shapeAt(shape, step) {
  const container = present(shape);
  if (container?.type === 'list') return memberOf(container, 'item');
  return memberOf(container, container?.type === 'map' ? 'value' : step);
}

/** @param {Shape | undefined} shape */
export function keyShapeOf(shape) {
  const container = present(shape);
  return container?.type === 'map' ? memberOf(container, 'key') : undefined;
}

/** @param {Shape | undefined} shape */
function present(shape) {
  return shape?.type === 'option' ? memberOf(shape, 'item') : shape;
}

/** @param {Shape} shape */
function isScalar({ type, members }) {
  if (type === 'enum') return members.every(({ shape }) => shape?.type === 'unit');
  return /^(bool|string|entity|[uif]\d+)$/.test(type);
}
