import { ByteReader, ByteWriter, fromUtf8, toHex, toUtf8 } from './bytes.js';

/**
 * Decodes one value. The protocol uses bin for entity ids alone, so bin becomes hex. An integer beyond 2^53 is a
 * bigint. A map is an object with no prototype, or a `Map` if one of its keys is a list, a map or nil.
 * @param {Uint8Array} bytes
 */
export function unpack(bytes) {
  const reader = new ByteReader(bytes);
  const value = read(reader);
  if (!reader.done) throw new RangeError('bytes follow the MessagePack value');
  return value;
}

/**
 * Decodes a map of fields or arguments. No bytes at all, which is protobuf's default, is an empty map.
 * @param {Uint8Array} bytes
 * @returns {Record<string, unknown>}
 */
export function unpackRecord(bytes) {
  const value = bytes.length > 0 ? unpack(bytes) : Object.create(null);
  if (value === null || Object.getPrototypeOf(value) !== null) throw new RangeError('expected a MessagePack map');
  return value;
}

/**
 * Encodes one value. A bigint is an integer and a number is a float, so the caller chooses.
 * @param {unknown} value null, boolean, bigint, number, string, Uint8Array, or an array or `Map` of them.
 */
export function pack(value) {
  const writer = new ByteWriter();
  write(writer, value);
  return writer.finish();
}

/** @param {ByteReader} reader @returns {unknown} */
function read(reader) {
  const tag = reader.byte();
  if (tag < 0x80) return tag;
  if (tag < 0x90) return readMap(reader, tag - 0x80);
  if (tag < 0xa0) return readList(reader, tag - 0x90);
  if (tag < 0xc0) return fromUtf8(reader.take(tag - 0xa0));
  if (tag >= 0xe0) return tag - 0x100;
  if (tag === 0xc0) return null;
  if (tag === 0xc2 || tag === 0xc3) return tag === 0xc3;
  if (tag >= 0xc4 && tag <= 0xc6) return toHex(reader.take(readUnsigned(reader, 1 << (tag - 0xc4))));
  if (tag === 0xca) return reader.view(4).getFloat32(0);
  if (tag === 0xcb) return reader.view(8).getFloat64(0);
  if (tag >= 0xcc && tag <= 0xce) return readUnsigned(reader, 1 << (tag - 0xcc));
  if (tag === 0xcf) return narrow(reader.view(8).getBigUint64(0));
  if (tag === 0xd0) return reader.view(1).getInt8(0);
  if (tag === 0xd1) return reader.view(2).getInt16(0);
  if (tag === 0xd2) return reader.view(4).getInt32(0);
  if (tag === 0xd3) return narrow(reader.view(8).getBigInt64(0));
  if (tag >= 0xd9 && tag <= 0xdb) return fromUtf8(reader.take(readUnsigned(reader, 1 << (tag - 0xd9))));
  if (tag === 0xdc || tag === 0xdd) return readList(reader, readUnsigned(reader, 2 << (tag - 0xdc)));
  if (tag === 0xde || tag === 0xdf) return readMap(reader, readUnsigned(reader, 2 << (tag - 0xde)));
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

/** @param {ByteReader} reader @param {number} length */
function readList(reader, length) {
  const items = [];
  while (items.length < length) items.push(read(reader));
  return items;
}

/** @param {ByteReader} reader @param {number} length */
function readMap(reader, length) {
  /** @type {[unknown, unknown][]} */
  const entries = [];
  while (entries.length < length) entries.push([read(reader), read(reader)]);
  if (entries.some(([key]) => typeof key === 'object')) return new Map(entries);
  // With no prototype, "__proto__" and "constructor" are keys like any other.
  const record = Object.create(null);
  for (const [key, value] of entries) record[String(key)] = value;
  return record;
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
  const step = [8, 16, 32, 64].findIndex((bits) => truncate(bits, value) === value);
  if (step < 0) throw new RangeError(`${value} does not fit in 64 bits`);
  writeTagged(writer, tag + step, 1 << step, value);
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
