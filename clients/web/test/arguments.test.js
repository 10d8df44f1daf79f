import assert from 'node:assert/strict';
import { test } from 'node:test';
import { decode } from '@msgpack/msgpack';
import { encodeArguments } from '../sdk/arguments.js';
import { linkSchema } from '../sdk/shapes.js';
import { idBytes, idHex, idValue, pack, shape } from './support/wire.js';

const bytesOf = (member, value) => encodeArguments(shape('struct', { a: member }), { a: value });
const sent = (member, value) => decode(bytesOf(member, value)).a;
const COLOUR = shape('enum', { Red: 'unit', Blue: 'unit' });
const ORDER = shape('enum', { Halt: 'unit', Follow: 'entity', Go: shape('struct', { x: 'u8' }) });

test('the shape decides between an id, a string and bytes', () => {
  assert.deepEqual(sent('entity', idHex(0xab)), idValue(0xab));
  assert.deepEqual(sent('bytes', idBytes(0xab)), idBytes(0xab));
  assert.equal(sent('string', idHex(0xab)), idHex(0xab));
});

test('the shape decides between a float and an integer', () => {
  assert.deepEqual([...bytesOf('f32', 1).subarray(3)], [0xca, 0x3f, 0x80, 0, 0]);
  assert.deepEqual([...bytesOf('u32', 1).subarray(3)], [1]);
  assert.equal(sent('f64', 0.1), 0.1);
});

test('containers are followed all the way down', () => {
  const party = shape('struct', {
    members: shape('list', { item: shape('option', { item: 'entity' }) }),
    colour: COLOUR,
  });
  assert.deepEqual(sent(party, { members: [idHex(1), null], colour: 'Red' }), {
    members: [idValue(1), null],
    colour: 'Red',
  });
});

test("a map is an object or a Map, and its keys take the key's shape", () => {
  const flags = shape('map', { key: 'i8', value: 'bool' });
  for (const value of [{ '-1': true }, new Map([[-1, true]])]) {
    assert.deepEqual([...bytesOf(flags, value).subarray(3)], [0x81, 0xff, 0xc3]);
  }
});

test('a key may have any shape', () => {
  const owners = shape('map', { key: shape('struct', { x: 'u8' }), value: 'entity' });
  const expected = pack(new Map([[{ x: 1 }, idValue(2)]]));
  assert.deepEqual(bytesOf(owners, new Map([[{ x: 1 }, idHex(2)]])).subarray(3), expected);
  const weights = shape('map', { key: 'f32', value: 'bool' });
  assert.deepEqual([...bytesOf(weights, { 1: true }).subarray(3)], [0x81, 0xca, 0x3f, 0x80, 0, 0, 0xc3]);
});

test('a variant is its name, or an object of one entry if it has data', () => {
  assert.equal(sent(ORDER, 'Halt'), 'Halt');
  assert.deepEqual(sent(ORDER, { Follow: idHex(1) }), { Follow: idValue(1) });
  assert.deepEqual(sent(ORDER, { Go: { x: 3 } }), { Go: { x: 3 } });
});

test('a recursive shape is followed as deep as the server allows', () => {
  const args = shape('struct', { next: shape('option', { item: shape('ref', {}, 'Link') }), id: 'entity' }, 'Link');
  linkSchema({ kinds: [{ fields: [], calls: [{ args }] }] });
  const chain = (length, id) => (length === 1 ? { id } : { next: chain(length - 1, id) });
  assert.deepEqual(decode(encodeArguments(args, chain(32, idHex(1)))), chain(32, idValue(1)));
  assert.throws(() => encodeArguments(args, chain(33, idHex(1))), { code: 'bad_arguments', reason: /at most 32 deep/ });
});

test('missing and unknown fields are left out, even one that every object inherits', () => {
  assert.deepEqual(decode(encodeArguments(shape('struct', { a: 'u8', constructor: 'u8' }), { a: 1, b: 2 })), { a: 1 });
});

test('a wrong value is refused by name', () => {
  for (const [member, value, reason] of [
    ['u8', 256, 'args.a must be an integer that fits u8'],
    ['u64', -1, 'args.a must be an integer that fits u64'],
    ['i32', 1.5, 'args.a must be an integer that fits i32'],
    ['f64', NaN, 'args.a must be a finite f64'],
    ['f32', 1e39, 'args.a must be a finite f32'],
    ['f32', '1', 'args.a must be a finite f32'],
    ['bool', 1, 'args.a must be a boolean'],
    ['entity', 'abc', 'args.a must be 32 hex digits'],
    [COLOUR, 'Green', 'args.a must be one of Red, Blue'],
    [ORDER, 'Follow', 'args.a must be one of Halt, { Follow }, { Go }'],
    [ORDER, { Follow: idHex(1), Go: {} }, 'args.a must be one of Halt, { Follow }, { Go }'],
    [ORDER, { Go: { x: -1 } }, 'args.a.Go.x must be an integer that fits u8'],
    ['i128', 2n ** 127n, 'args.a must be an integer that fits i128'],
    ['bytes', 'ab', 'args.a must be a Uint8Array'],
    [shape('struct'), [], 'args.a must be an object'],
    [shape('list', { item: 'string' }), ['x', 2], 'args.a[1] must be a string'],
  ]) {
    assert.throws(() => bytesOf(member, value), { name: 'Refusal', code: 'bad_arguments', reason });
  }
});
