// Values as clients/vectors/README.md writes them, and their bytes by a codec that shares no code with any SDK.
import { ExtData, encode } from '@msgpack/msgpack';

export const hex = (bytes) => Buffer.from(bytes).toString('hex');
export const unhex = (text) => Uint8Array.from(Buffer.from(text, 'hex'));

/** Its bytes all differ, so that a wrong byte order shows. */
export const id = (byte) => `${hex([byte])}0102030405060708090a0b0c0d0e0f`;

export const int = (value) => ({ int: String(value) });
export const float = (value) => ({ float: value });
export const bin = (text) => ({ bin: text });
export const entity = (byte) => ({ entity: id(byte) });
export const map = (...entries) => ({ map: entries });
export const struct = (members) => map(...Object.entries(members));

export function pack(value) {
  if (Array.isArray(value)) return Buffer.concat([header(0x90, value.length), ...value.map(pack)]);
  if (value === null || typeof value !== 'object') return encode(value);
  if ('map' in value) return Buffer.concat([header(0x80, value.map.length), ...value.map.flat().map(pack)]);
  if ('bin' in value) return encode(unhex(value.bin));
  if ('entity' in value) return encode(new ExtData(1, unhex(value.entity)));
  if ('int' in value) return packInteger(BigInt(value.int));
  return encode(value.float, { forceIntegerToFloat: true, forceFloat32: Math.fround(value.float) === value.float });
}

/** The library has no maps with keys of any type, so containers take only their headers' sizes from the format. */
function header(fixedTag, length) {
  return Uint8Array.from(length < 16 ? [fixedTag + length] : [fixedTag === 0x90 ? 0xdc : 0xde, length >> 8, length]);
}

function packInteger(value) {
  if (value >= -(2n ** 63n) && value < 2n ** 64n) return encode(value, { useBigInt64: true });
  return encode(new ExtData(value < 0n ? 3 : 2, unhex(BigInt.asUintN(128, value).toString(16).padStart(32, '0'))));
}
