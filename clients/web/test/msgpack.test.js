import assert from 'node:assert/strict';
import { test } from 'node:test';
import { ExtData, decode, encode } from '@msgpack/msgpack';
import { EntityId, pack, unpack } from '../sdk/msgpack.js';
import { idBytes, idHex, idValue } from './support/wire.js';

const INTEGERS = [7, 8, 15, 16, 31, 32, 52].flatMap((bits) => [
  2 ** bits - 1,
  2 ** bits,
  -(2 ** bits),
  -(2 ** bits) - 1,
]);
const LENGTHS = [0, 15, 16, 31, 32, 255, 256, 65535, 65536];

test('integers of every width agree with another codec', () => {
  for (const value of [0, -1, -32, -33, ...INTEGERS]) {
    assert.equal(unpack(encode(value)), value);
    assert.deepEqual(pack(BigInt(value)), encode(value));
  }
});

test('an integer beyond 2^53 stays exact', () => {
  for (const value of [2n ** 53n + 1n, 2n ** 64n - 1n, -(2n ** 63n)]) {
    assert.equal(unpack(encode(value, { useBigInt64: true })), value);
    assert.equal(decode(pack(value), { useBigInt64: true }), value);
  }
});

test('an integer beyond 64 bits is an extension', () => {
  for (const [value, type, hex] of [
    [2n ** 64n, 2, '00000000000000010000000000000000'],
    [2n ** 128n - 1n, 2, 'ffffffffffffffffffffffffffffffff'],
    [-(2n ** 63n) - 1n, 3, 'ffffffffffffffff7fffffffffffffff'],
    [-(2n ** 127n), 3, '80000000000000000000000000000000'],
  ]) {
    const bytes = encode(new ExtData(type, Buffer.from(hex, 'hex')));
    assert.equal(unpack(bytes), value);
    assert.deepEqual(pack(value), bytes);
  }
  assert.throws(() => pack(2n ** 128n), /128 bits/);
});

test('floats, booleans, nil and text agree with another codec', () => {
  for (const value of [0.5, -0.1, 1e300, true, false, null, 'żółw 龍', '\ufeffmarked']) {
    assert.equal(unpack(encode(value)), value);
    assert.equal(decode(pack(value)), value);
  }
  assert.equal(unpack(encode(1.5, { forceFloat32: true })), 1.5);
});

test('strings, lists and maps of every length class agree with another codec', () => {
  for (const length of LENGTHS) {
    const text = 'x'.repeat(length);
    const list = Array(length).fill(true);
    const record = Object.fromEntries(list.map((item, index) => [`k${index}`, item]));
    assert.deepEqual(unpack(encode([text, list])), [text, list]);
    assert.deepEqual(unpack(encode(record)), new Map(Object.entries(record)));
    assert.deepEqual(decode(pack([text, list, new Map(Object.entries(record))])), [text, list, record]);
  }
});

test('an entity id is hex, and 16 other bytes stay bytes', () => {
  const bytes = encode([idValue(0x0a), idBytes(0x0a)]);
  assert.deepEqual(unpack(bytes), [idHex(0x0a), idBytes(0x0a)]);
  assert.deepEqual(pack([new EntityId(idBytes(0x0a)), idBytes(0x0a)]), bytes);
});

test('bad bytes are refused', () => {
  const whole = encode({ list: [1, 300, 'text', 0.1], id: idValue(1) });
  for (let length = 0; length < whole.length; length++)
    assert.throws(() => unpack(whole.subarray(0, length)), /cut short/);
  assert.throws(() => unpack(Uint8Array.of(0xdd, 0xff, 0xff, 0xff, 0xff)), /cut short/);
  assert.throws(() => unpack(Uint8Array.of(0xc1)), /0xc1/);
  assert.throws(() => unpack(Uint8Array.of(1, 2)), /bytes follow/);
  assert.throws(() => unpack(encode(new ExtData(9, idBytes(1)))), /extension 9/);
});
