// Protobuf's varints, which packed moves use too: 7 bits in each byte, lowest first. The top bit says that more follow.

/** @import { ByteReader, ByteWriter } from './bytes.js' */

const BYTES_MAX = 10;

/**
 * The result is exact up to 2^53. This multiplies instead of shifting, because JavaScript's shifts stop at 32 bits.
 * @param {ByteReader} reader
 */
export function readVarint(reader) {
  let value = 0;
  let scale = 1;
  for (let index = 0; index < BYTES_MAX; index++) {
    const byte = reader.byte();
    value += (byte & 0x7f) * scale;
    if (byte < 0x80) return value;
    scale *= 128;
  }
  throw new RangeError(`a varint is longer than ${BYTES_MAX} bytes`);
}

/** @param {ByteReader} reader */
export function readBigVarint(reader) {
  let value = 0n;
  for (let index = 0; index < BYTES_MAX; index++) {
    const byte = reader.byte();
    value |= BigInt(byte & 0x7f) << BigInt(index * 7);
    if (byte < 0x80) return BigInt.asUintN(64, value);
  }
  throw new RangeError(`a varint is longer than ${BYTES_MAX} bytes`);
}

/**
 * Reads a signed 32-bit integer, for which the varints 0, 1, 2, 3 stand for 0, -1, 1, -2.
 * @param {ByteReader} reader
 */
export function readZigzag(reader) {
  const value = readVarint(reader);
  return (value >>> 1) ^ -(value & 1);
}

/** @param {ByteWriter} writer @param {number | bigint | boolean} value */
export function writeVarint(writer, value) {
  let rest = BigInt(value);
  while (rest >= 0x80n) {
    writer.byte(Number(rest & 0x7fn) | 0x80);
    rest >>= 7n;
  }
  writer.byte(Number(rest));
}
