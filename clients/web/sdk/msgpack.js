// The MessagePack that the protocol uses. It is written here so that the SDK needs no dependency and no build step.
import { ByteReader, ByteWriter, fromUtf8, toHex, toUtf8 } from './bytes.js';
import { ValueExtension } from './protocol.js';

// The first byte of each format, named as in MessagePack's specification. A "fix" format adds its length to that byte.
// The formats of one family follow one another, and each has a value or a length twice as wide as the one before.
const FIXMAP = 0x80;
const FIXARRAY = 0x90;
const FIXSTR = 0xa0;
const NIL = 0xc0;
const FALSE = 0xc2;
const TRUE = 0xc3;
const BIN_8 = 0xc4;
const BIN_16 = 0xc5;
const BIN_32 = 0xc6;
const FLOAT_32 = 0xca;
const FLOAT_64 = 0xcb;
const UINT_8 = 0xcc;
const UINT_32 = 0xce;
const UINT_64 = 0xcf;
const INT_8 = 0xd0;
const INT_16 = 0xd1;
const INT_32 = 0xd2;
const INT_64 = 0xd3;
/** Every extension in the protocol has 16 bytes. */
const FIXEXT_16 = 0xd8;
const STR_8 = 0xd9;
const STR_16 = 0xda;
const STR_32 = 0xdb;
const ARRAY_16 = 0xdc;
const ARRAY_32 = 0xdd;
const MAP_16 = 0xde;
const MAP_32 = 0xdf;
const NEGATIVE_FIXINT = 0xe0;

/** Deeper values would overflow the stack. */
const DEPTH_MAX = 512;

/** Marks 16 bytes as an entity's id, for `pack`. */
export class EntityId {
  /** @param {Uint8Array} bytes */
  constructor(bytes) {
    this.bytes = bytes;
  }
}

/**
 * Decodes one value. An entity id is hex, an integer beyond 2^53 is a bigint, and every map is a `Map`.
 * @param {Uint8Array} bytes
 */
export function unpack(bytes) {
  const reader = new ByteReader(bytes);
  const value = read(reader, 0);
  if (!reader.done) throw new RangeError('bytes follow the MessagePack value');
  return value;
}

/**
 * Decodes values that follow one another.
 * @param {Uint8Array} bytes
 */
export function* unpackEach(bytes) {
  const reader = new ByteReader(bytes);
  while (!reader.done) yield read(reader, 0);
}

/**
 * Encodes one value. A bigint is an integer and a number is a float, so the caller chooses.
 * @param {unknown} value null, boolean, bigint, number, string, Uint8Array, EntityId, or an array or `Map` of them.
 */
export function pack(value) {
  const writer = new ByteWriter();
  write(writer, value);
  return writer.finish();
}

/** @param {ByteReader} reader @param {number} depth @returns {unknown} */
function read(reader, depth) {
  if (depth > DEPTH_MAX) throw new RangeError(`a value nests deeper than ${DEPTH_MAX}`);

  const tag = reader.byte();
  if (tag < FIXMAP) return tag;
  if (tag < FIXARRAY) return readMap(reader, tag - FIXMAP, depth);
  if (tag < FIXSTR) return readList(reader, tag - FIXARRAY, depth);
  if (tag < NIL) return fromUtf8(reader.take(tag - FIXSTR));
  if (tag >= NEGATIVE_FIXINT) return tag - 0x100;

  if (tag === NIL) return null;
  if (tag === FALSE) return false;
  if (tag === TRUE) return true;
  if (tag === FLOAT_32) return reader.view(4).getFloat32(0);
  if (tag === FLOAT_64) return reader.view(8).getFloat64(0);
  if (tag >= UINT_8 && tag <= UINT_32) return readUnsigned(reader, 1 << (tag - UINT_8));
  if (tag === UINT_64) return toNumberIfSafe(reader.view(8).getBigUint64(0));
  if (tag === INT_8) return reader.view(1).getInt8(0);
  if (tag === INT_16) return reader.view(2).getInt16(0);
  if (tag === INT_32) return reader.view(4).getInt32(0);
  if (tag === INT_64) return toNumberIfSafe(reader.view(8).getBigInt64(0));
  if (tag === FIXEXT_16) return readExtension(reader);

  // The bytes are copied, because a view of them would keep the whole message in memory.
  if (tag >= BIN_8 && tag <= BIN_32) return reader.take(readUnsigned(reader, 1 << (tag - BIN_8))).slice();
  if (tag >= STR_8 && tag <= STR_32) return fromUtf8(reader.take(readUnsigned(reader, 1 << (tag - STR_8))));
  if (tag === ARRAY_16) return readList(reader, readUnsigned(reader, 2), depth);
  if (tag === ARRAY_32) return readList(reader, readUnsigned(reader, 4), depth);
  if (tag === MAP_16) return readMap(reader, readUnsigned(reader, 2), depth);
  if (tag === MAP_32) return readMap(reader, readUnsigned(reader, 4), depth);
  throw new RangeError(`MessagePack tag 0x${tag.toString(16)} is not in the protocol`);
}

/** @param {ByteReader} reader @param {number} width */
function readUnsigned(reader, width) {
  return reader.take(width).reduce((value, byte) => value * 256 + byte, 0);
}

/** @param {bigint} value */
function toNumberIfSafe(value) {
  return Number.isSafeInteger(Number(value)) ? Number(value) : value;
}

/** @param {ByteReader} reader @param {number} length @param {number} depth */
function readList(reader, length, depth) {
  const items = [];
  while (items.length < length) items.push(read(reader, depth + 1));
  return items;
}

/** @param {ByteReader} reader @param {number} length @param {number} depth */
function readMap(reader, length, depth) {
  const map = new Map();
  for (let index = 0; index < length; index++) {
    const key = read(reader, depth + 1);
    const item = read(reader, depth + 1);
    map.set(key, item);
  }
  return map;
}

/** @param {ByteReader} reader */
function readExtension(reader) {
  const type = reader.byte();
  const hex = toHex(reader.take(16));
  if (type === ValueExtension.ENTITY) return hex;
  if (type === ValueExtension.WIDE_UINT) return toNumberIfSafe(BigInt(`0x${hex}`));
  if (type === ValueExtension.WIDE_INT) return toNumberIfSafe(BigInt.asIntN(128, BigInt(`0x${hex}`)));
  throw new RangeError(`MessagePack extension ${type} is not in the protocol`);
}

/** @param {ByteWriter} writer @param {unknown} value */
function write(writer, value) {
  if (value === null) {
    writer.byte(NIL);
  } else if (typeof value === 'boolean') {
    writer.byte(value ? TRUE : FALSE);
  } else if (typeof value === 'bigint') {
    writeInteger(writer, value);
  } else if (typeof value === 'number') {
    writeFloat(writer, value);
  } else if (typeof value === 'string') {
    const bytes = toUtf8(value);
    if (bytes.length < 32) writer.byte(FIXSTR + bytes.length);
    else writeLength(writer, STR_16, bytes.length);
    writer.append(bytes);
  } else if (value instanceof Uint8Array) {
    if (value.length < 256) writeTagged(writer, BIN_8, 1, BigInt(value.length));
    else writeLength(writer, BIN_16, value.length);
    writer.append(value);
  } else if (value instanceof EntityId) {
    writer.byte(FIXEXT_16);
    writer.byte(ValueExtension.ENTITY);
    writer.append(value.bytes);
  } else if (Array.isArray(value)) {
    if (value.length < 16) writer.byte(FIXARRAY + value.length);
    else writeLength(writer, ARRAY_16, value.length);
    for (const item of value) write(writer, item);
  } else if (value instanceof Map) {
    if (value.size < 16) writer.byte(FIXMAP + value.size);
    else writeLength(writer, MAP_16, value.size);
    for (const [key, item] of value) {
      write(writer, key);
      write(writer, item);
    }
  } else {
    throw new TypeError(`MessagePack has no form for this ${typeof value}`);
  }
}

/** @param {ByteWriter} writer @param {bigint} value */
function writeInteger(writer, value) {
  if (value >= -32n && value < 128n) {
    writer.byte(Number(value) & 0xff);
    return;
  }

  const isNegative = value < 0n;
  const truncate = isNegative ? BigInt.asIntN : BigInt.asUintN;
  const width = [1, 2, 4, 8, 16].find((bytes) => truncate(bytes * 8, value) === value);
  if (width === undefined) throw new RangeError(`${value} does not fit in 128 bits`);

  if (width <= 8) {
    const firstTag = isNegative ? INT_8 : UINT_8;
    writeTagged(writer, firstTag + Math.log2(width), width, value);
  } else {
    writer.byte(FIXEXT_16);
    writeTagged(writer, isNegative ? ValueExtension.WIDE_INT : ValueExtension.WIDE_UINT, width, value);
  }
}

/** @param {ByteWriter} writer @param {number} value */
function writeFloat(writer, value) {
  const single = Math.fround(value) === value;
  const view = new DataView(new ArrayBuffer(single ? 4 : 8));
  if (single) view.setFloat32(0, value);
  else view.setFloat64(0, value);
  writer.byte(single ? FLOAT_32 : FLOAT_64);
  writer.append(new Uint8Array(view.buffer));
}

/**
 * @param {ByteWriter} writer
 * @param {number} tag The tag of the 16-bit format. The tag of the 32-bit format is always one higher.
 * @param {number} length
 */
function writeLength(writer, tag, length) {
  if (length < 0x10000) writeTagged(writer, tag, 2, BigInt(length));
  else writeTagged(writer, tag + 1, 4, BigInt(length));
}

/** @param {ByteWriter} writer @param {number} tag @param {number} width @param {bigint} value */
function writeTagged(writer, tag, width, value) {
  writer.byte(tag);
  for (let index = width - 1; index >= 0; index--) writer.byte(Number((value >> BigInt(index * 8)) & 0xffn));
}
