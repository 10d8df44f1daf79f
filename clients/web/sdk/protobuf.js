import { ByteReader, ByteWriter, fromUtf8, toUtf8 } from './bytes.js';

/** @typedef {'uint' | 'bigint' | 'sint' | 'bool' | 'float' | 'string' | 'bytes'} Scalar */
/**
 * A message's fields by number. An absent `optional` field or message is undefined; any other has its zero value.
 * @typedef {{ [number: number]: [name: string, type: Scalar | Layout, rule?: 'repeated' | 'optional'] }} Layout
 */

const VARINT = 0;
const FIXED64 = 1;
const DELIMITED = 2;
const FIXED32 = 5;

/** A shape takes two levels for each of its own. */
const DEPTH_MAX = 256;

const ZERO = { uint: 0, bigint: 0n, sint: 0, bool: false, float: 0, string: '', bytes: new Uint8Array() };

/**
 * Exact up to 2^53. It multiplies because JavaScript's shifts stop at 32 bits.
 * @param {ByteReader} reader
 */
export function readVarint(reader) {
  let value = 0;
  for (let index = 0, scale = 1; index < 10; index++, scale *= 128) {
    const byte = reader.byte();
    value += (byte & 0x7f) * scale;
    if (byte < 0x80) return value;
  }
  throw new RangeError('a varint is longer than 10 bytes');
}

/** @param {ByteReader} reader */
function readBigVarint(reader) {
  let value = 0n;
  for (let shift = 0n; shift < 70n; shift += 7n) {
    const byte = reader.byte();
    value |= BigInt(byte & 0x7f) << shift;
    if (byte < 0x80) return BigInt.asUintN(64, value);
  }
  throw new RangeError('a varint is longer than 10 bytes');
}

/** @param {ByteReader} reader */
export function readZigzag(reader) {
  const value = readVarint(reader);
  return (value >>> 1) ^ -(value & 1);
}

/**
 * @param {Layout} layout
 * @param {Uint8Array} bytes
 * @param {number} [depth] How many messages enclose it.
 * @returns {unknown}
 */
export function decode(layout, bytes, depth = 0) {
  if (depth > DEPTH_MAX) throw new RangeError(`messages nest deeper than ${DEPTH_MAX}`);
  /** @type {Record<string, any>} */
  const message = {};
  for (const [name, type, rule] of Object.values(layout)) {
    if (rule === 'repeated') message[name] = [];
    else if (typeof type === 'string' && rule !== 'optional') message[name] = ZERO[type];
  }
  const reader = new ByteReader(bytes);
  while (!reader.done) {
    const tag = readVarint(reader);
    const wireType = tag % 8;
    const field = layout[Math.floor(tag / 8)];
    if (!field) {
      skip(reader, wireType);
      continue;
    }
    const [name, type, rule] = field;
    if (wireType === wireTypeOf(type)) {
      if (rule === 'repeated') message[name].push(read(reader, type, depth));
      else message[name] = read(reader, type, depth);
    } else if (rule === 'repeated' && wireType === DELIMITED) {
      const packed = new ByteReader(reader.take(readVarint(reader)));
      while (!packed.done) message[name].push(read(packed, type, depth));
    } else {
      throw new RangeError(`field ${name} has wire type ${wireType}`);
    }
  }
  return message;
}

/**
 * Encodes fields by number: all that a client sends is unsigned integers, booleans, strings, bytes and messages.
 * An array is a repeated field, and undefined is an absent one.
 * @param {Record<number, number | bigint | boolean | string | Uint8Array | Uint8Array[] | undefined>} fields
 */
export function encode(fields) {
  const writer = new ByteWriter();
  for (const [number, value] of Object.entries(fields)) {
    if (typeof value === 'number' || typeof value === 'bigint' || typeof value === 'boolean') {
      writeVarint(writer, Number(number) * 8 + VARINT);
      writeVarint(writer, BigInt(value));
    } else if (value !== undefined) {
      for (const item of Array.isArray(value) ? value : [value]) {
        const bytes = typeof item === 'string' ? toUtf8(item) : item;
        writeVarint(writer, Number(number) * 8 + DELIMITED);
        writeVarint(writer, bytes.length);
        writer.append(bytes);
      }
    }
  }
  return writer.finish();
}

/** @param {Scalar | Layout} type */
function wireTypeOf(type) {
  if (type === 'uint' || type === 'bigint' || type === 'sint' || type === 'bool') return VARINT;
  return type === 'float' ? FIXED32 : DELIMITED;
}

/** @param {ByteReader} reader @param {Scalar | Layout} type @param {number} depth */
function read(reader, type, depth) {
  if (type === 'bigint') return readBigVarint(reader);
  if (type === 'uint') return readVarint(reader);
  if (type === 'sint') return readZigzag(reader);
  if (type === 'bool') return readVarint(reader) !== 0;
  if (type === 'float') return reader.view(4).getFloat32(0, true);
  const bytes = reader.take(readVarint(reader));
  if (type === 'bytes') return bytes;
  return type === 'string' ? fromUtf8(bytes) : decode(type, bytes, depth + 1);
}

/** @param {ByteReader} reader @param {number} wireType */
function skip(reader, wireType) {
  if (wireType === VARINT) readVarint(reader);
  else if (wireType === FIXED64) reader.take(8);
  else if (wireType === DELIMITED) reader.take(readVarint(reader));
  else if (wireType === FIXED32) reader.take(4);
  else throw new RangeError(`unknown wire type ${wireType}`);
}

/** @param {ByteWriter} writer @param {number | bigint} value */
function writeVarint(writer, value) {
  let rest = BigInt(value);
  for (; rest >= 0x80n; rest >>= 7n) writer.byte(Number(rest & 0x7fn) | 0x80);
  writer.byte(Number(rest));
}
