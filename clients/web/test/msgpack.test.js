import assert from 'node:assert/strict';
import { test } from 'node:test';
import { decode, encode } from '@msgpack/msgpack';
import { pack, unpack, unpackRecord } from '../sdk/msgpack.js';
import { idBytes, idHex } from './support/wire.js';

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
  assert.throws(() => pack(2n ** 64n), /64 bits/);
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
    assert.deepEqual({ ...unpack(encode(record)) }, record);
    assert.deepEqual(decode(pack([text, list, new Map(Object.entries(record))])), [text, list, record]);
  }
});

test('an entity id is hex wherever it is', () => {
  assert.deepEqual(unpack(encode([idBytes(0x0a)])), [idHex(0x0a)]);
  assert.deepEqual(Object.keys(unpack(pack(new Map([[idBytes(3), null]])))), [idHex(3)]);
});

test('a map whose keys are not scalars is a Map', () => {
  assert.deepEqual(unpack(pack(new Map([[[1n, 2n], 'a']]))), new Map([[[1, 2], 'a']]));
});

test('a key named __proto__ is only a key', () => {
  const value = unpack(pack(new Map([['__proto__', new Map([['polluted', true]])]])));
  assert.deepEqual(Object.keys(value), ['__proto__']);
  assert.equal(value.polluted, undefined);
  assert.equal({}.polluted, undefined);
});

test('bad bytes are refused', () => {
  const whole = encode({ list: [1, 300, 'text', 0.1], id: idBytes(1) });
  for (let length = 0; length < whole.length; length++)
    assert.throws(() => unpack(whole.subarray(0, length)), /cut short/);
  assert.throws(() => unpack(Uint8Array.of(0xdd, 0xff, 0xff, 0xff, 0xff)), /cut short/);
  assert.throws(() => unpack(Uint8Array.of(0xc1)), /0xc1/);
  assert.throws(() => unpack(Uint8Array.of(1, 2)), /bytes follow/);
  assert.throws(() => unpackRecord(encode([1])), /expected a MessagePack map/);
});
