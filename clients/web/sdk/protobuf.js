// A protobuf codec for the few field types that client.proto uses. It follows the generated layouts in protocol.js.
import { ByteReader, ByteWriter, fromUtf8, toUtf8 } from './bytes.js';
import { LAYOUTS } from './protocol.js';
import { readBigVarint, readVarint, readZigzag, writeVarint } from './varint.js';

/**
 * @typedef {object} FieldLayout
 * @property {string} name
 * @property {string} type A key of `ZERO_VALUES` for a scalar, or of `LAYOUTS` for a message.
 * @property {'plain' | 'optional' | 'repeated'} rule Decides what an absent field decodes to: the zero value of its
 *   type, undefined, or an empty array.
 */
/** @typedef {Record<number, FieldLayout>} Layout The fields of a message, by number. */

// The wire types.
const VARINT = 0;
const FIXED64 = 1;
const DELIMITED = 2;
const FIXED32 = 5;
/** A tag is `field number * 8 + wire type`. */
const WIRE_TYPE_COUNT = 8;

/** Guards the stack. Each level of a nested `Shape` takes two messages: the `Shape` and its `Member`. */
const DEPTH_MAX = 256;

/** @type {Record<string, unknown>} */
const ZERO_VALUES = { uint: 0, bigint: 0n, sint: 0, bool: false, float: 0, string: '', bytes: new Uint8Array() };

/**
 * @param {string} messageType A key of `LAYOUTS`.
 * @param {Uint8Array} bytes
 * @param {number} [depth] How many messages enclose this one.
 * @returns {unknown}
 */
export function decode(messageType, bytes, depth = 0) {
  if (depth > DEPTH_MAX) throw new RangeError(`messages nest deeper than ${DEPTH_MAX}`);

  const layout = LAYOUTS[messageType];
  const message = emptyMessage(layout);
  const reader = new ByteReader(bytes);
  while (!reader.done) {
    const tag = readVarint(reader);
    const wireType = tag % WIRE_TYPE_COUNT;
    const field = layout[Math.floor(tag / WIRE_TYPE_COUNT)];
    if (!field) {
      skip(reader, wireType);
      continue;
    }

    const { name, type, rule } = field;
    if (wireType === wireTypeOf(type)) {
      const value = readValue(reader, type, depth);
      if (rule === 'repeated') message[name].push(value);
      else message[name] = value;
    } else if (rule === 'repeated' && wireType === DELIMITED) {
      const packed = new ByteReader(readDelimited(reader));
      while (!packed.done) message[name].push(readValue(packed, type, depth));
    } else {
      throw new RangeError(`field ${name} has wire type ${wireType}`);
    }
  }
  return message;
}

/**
 * Encodes each field that is not undefined. No message from a client has a signed integer or a float, so those types
 * are not supported.
 * @param {string} messageType A key of `LAYOUTS`.
 * @param {Record<string, any>} message
 */
export function encode(messageType, message) {
  const writer = new ByteWriter();
  for (const [number, { name, type, rule }] of Object.entries(LAYOUTS[messageType])) {
    if (message[name] === undefined) continue;

    const values = rule === 'repeated' ? message[name] : [message[name]];
    for (const value of values) {
      writeVarint(writer, Number(number) * WIRE_TYPE_COUNT + wireTypeOf(type));
      writeValue(writer, type, value);
    }
  }
  return writer.finish();
}

/** @param {Layout} layout */
function emptyMessage(layout) {
  /** @type {Record<string, any>} */
  const message = {};
  for (const { name, type, rule } of Object.values(layout)) {
    if (rule === 'repeated') message[name] = [];
    else if (rule === 'plain') message[name] = ZERO_VALUES[type];
  }
  return message;
}

/** @param {string} type */
function wireTypeOf(type) {
  if (type === 'uint' || type === 'bigint' || type === 'sint' || type === 'bool') return VARINT;
  return type === 'float' ? FIXED32 : DELIMITED;
}

/** @param {ByteReader} reader @param {string} type @param {number} depth */
function readValue(reader, type, depth) {
  switch (type) {
    case 'uint':
      return readVarint(reader);
    case 'bigint':
      return readBigVarint(reader);
    case 'sint':
      return readZigzag(reader);
    case 'bool':
      return readVarint(reader) !== 0;
    case 'float':
      return reader.view(4).getFloat32(0, true);
    case 'bytes':
      return readDelimited(reader);
    case 'string':
      return fromUtf8(readDelimited(reader));
    default:
      return decode(type, readDelimited(reader), depth + 1);
  }
}

/** @param {ByteReader} reader */
function readDelimited(reader) {
  return reader.take(readVarint(reader));
}

/** @param {ByteReader} reader @param {number} wireType */
function skip(reader, wireType) {
  if (wireType === VARINT) readVarint(reader);
  else if (wireType === FIXED64) reader.take(8);
  else if (wireType === DELIMITED) readDelimited(reader);
  else if (wireType === FIXED32) reader.take(4);
  else throw new RangeError(`unknown wire type ${wireType}`);
}

/** @param {ByteWriter} writer @param {string} type @param {any} value */
function writeValue(writer, type, value) {
  if (wireTypeOf(type) === VARINT) writeVarint(writer, value);
  else if (type === 'bytes') writeDelimited(writer, value);
  else if (type === 'string') writeDelimited(writer, toUtf8(value));
  else writeDelimited(writer, encode(type, value));
}

/** @param {ByteWriter} writer @param {Uint8Array} bytes */
function writeDelimited(writer, bytes) {
  writeVarint(writer, bytes.length);
  writer.append(bytes);
}
