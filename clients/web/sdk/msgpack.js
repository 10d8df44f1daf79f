import { ByteReader, ByteWriter, fromUtf8, toHex, toUtf8 } from './bytes.js';
import { ValueExtension } from './protocol.js';

/** Every extension in the protocol has 16 bytes. */
const FIXEXT_16 = 0xd8;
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
  if (tag < 0x80) return tag;
  if (tag < 0x90) return readMap(reader, tag - 0x80, depth);
  if (tag < 0xa0) return readList(reader, tag - 0x90, depth);
  if (tag < 0xc0) return fromUtf8(reader.take(tag - 0xa0));
  if (tag >= 0xe0) return tag - 0x100;
  if (tag === 0xc0) return null;
  if (tag === 0xc2 || tag === 0xc3) return tag === 0xc3;
  // A copy, or the value would keep its whole message alive.
  if (tag >= 0xc4 && tag <= 0xc6) return reader.take(readUnsigned(reader, 1 << (tag - 0xc4))).slice();
  if (tag === 0xca) return reader.view(4).getFloat32(0);
  if (tag === 0xcb) return reader.view(8).getFloat64(0);
  if (tag >= 0xcc && tag <= 0xce) return readUnsigned(reader, 1 << (tag - 0xcc));
  if (tag === 0xcf) return narrow(reader.view(8).getBigUint64(0));
  if (tag === 0xd0) return reader.view(1).getInt8(0);
  if (tag === 0xd1) return reader.view(2).getInt16(0);
  if (tag === 0xd2) return reader.view(4).getInt32(0);
  if (tag === 0xd3) return narrow(reader.view(8).getBigInt64(0));
  if (tag === FIXEXT_16) return readExtension(reader);
  if (tag >= 0xd9 && tag <= 0xdb) return fromUtf8(reader.take(readUnsigned(reader, 1 << (tag - 0xd9))));
  if (tag === 0xdc || tag === 0xdd) return readList(reader, readUnsigned(reader, 2 << (tag - 0xdc)), depth);
  if (tag === 0xde || tag === 0xdf) return readMap(reader, readUnsigned(reader, 2 << (tag - 0xde)), depth);
  throw new RangeError(`MessagePack tag 0x${tag.toString(16)} is not in the protocol`);
}

/** @param {ByteReader} reader @param {number} width */
function readUnsigned(reader, width) {
  return reader.take(width).reduce((value, byte) => value * 256 + byte, 0);
}

/** @param {bigint} value */
function narrow(value) {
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
  for (let index = 0; index < length; index++) map.set(read(reader, depth + 1), read(reader, depth + 1));
  return map;
}

/** @param {ByteReader} reader */
function readExtension(reader) {
  const type = reader.byte();
  const hex = toHex(reader.take(16));
  if (type === ValueExtension.ENTITY) return hex;
  if (type === ValueExtension.WIDE_UINT) return narrow(BigInt(`0x${hex}`));
  if (type === ValueExtension.WIDE_INT) return narrow(BigInt.asIntN(128, BigInt(`0x${hex}`)));
  throw new RangeError(`MessagePack extension ${type} is not in the protocol`);
}

/** @param {ByteWriter} writer @param {unknown} value */
function write(writer, value) {
  if (value === null) {
    writer.byte(0xc0);
  } else if (typeof value === 'boolean') {
    writer.byte(value ? 0xc3 : 0xc2);
  } else if (typeof value === 'bigint') {
    writeInteger(writer, value);
  } else if (typeof value === 'number') {
    writeFloat(writer, value);
  } else if (typeof value === 'string') {
    const bytes = toUtf8(value);
    if (bytes.length < 32) writer.byte(0xa0 + bytes.length);
    else writeLength(writer, 0xda, bytes.length);
    writer.append(bytes);
  } else if (value instanceof Uint8Array) {
    if (value.length < 256) writeTagged(writer, 0xc4, 1, BigInt(value.length));
    else writeLength(writer, 0xc5, value.length);
    writer.append(value);
  } else if (value instanceof EntityId) {
    writer.byte(FIXEXT_16);
    writer.byte(ValueExtension.ENTITY);
    writer.append(value.bytes);
  } else if (Array.isArray(value)) {
    if (value.length < 16) writer.byte(0x90 + value.length);
    else writeLength(writer, 0xdc, value.length);
    for (const item of value) write(writer, item);
  } else if (value instanceof Map) {
    if (value.size < 16) writer.byte(0x80 + value.size);
    else writeLength(writer, 0xde, value.size);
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
  const [tag, truncate] = value < 0n ? [0xd0, BigInt.asIntN] : [0xcc, BigInt.asUintN];
  const step = [8, 16, 32, 64, 128].findIndex((bits) => truncate(bits, value) === value);
  if (step < 0) throw new RangeError(`${value} does not fit in 128 bits`);
  if (step < 4) {
    writeTagged(writer, tag + step, 1 << step, value);
  } else {
    writer.byte(FIXEXT_16);
    writeTagged(writer, value < 0n ? ValueExtension.WIDE_INT : ValueExtension.WIDE_UINT, 16, value);
  }
}

/** @param {ByteWriter} writer @param {number} value */
function writeFloat(writer, value) {
  const single = Math.fround(value) === value;
  const view = new DataView(new ArrayBuffer(single ? 4 : 8));
  if (single) view.setFloat32(0, value);
  else view.setFloat64(0, value);
  writer.byte(single ? 0xca : 0xcb);
  writer.append(new Uint8Array(view.buffer));
}

/**
 * @param {ByteWriter} writer
 * @param {number} tag Of the 16-bit form; the 32-bit form is always the next.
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
