import assert from 'node:assert/strict';
import { test } from 'node:test';
import { decode } from '@msgpack/msgpack';
import { encodeArguments } from '../sdk/arguments.js';
import { resolveRefs } from '../sdk/shapes.js';
import { idBytes, idHex, idValue, pack, shape } from './support/wire.js';

const bytesOf = (member, value) => encodeArguments(shape('struct', { a: member }), { a: value });
const sent = (member, value) => decode(bytesOf(member, value)).a;
const COLOUR = shape('enum', { Red: 'unit', Blue: 'unit' });
const SPOT = shape('struct', { x: 'u8', z: 'u8' });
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
  resolveRefs({ kinds: [{ fields: [], calls: [{ args }] }] });
  const chain = (length, id) => (length === 1 ? { id } : { next: chain(length - 1, id) });
  assert.deepEqual(decode(encodeArguments(args, chain(32, idHex(1)))), chain(32, idValue(1)));
  assert.throws(() => encodeArguments(args, chain(33, idHex(1))), { code: 'bad_arguments', reason: /at most 32 deep/ });
});

test('a missing field is left out, even one that every object or Map inherits', () => {
  const args = shape('struct', { a: 'u8', constructor: 'u8', size: 'u8' });
  for (const value of [{ a: 1 }, new Map([['a', 1]])]) assert.deepEqual(decode(encodeArguments(args, value)), { a: 1 });
});

test('a property that is undefined is absent, in a struct, a map and a variant', () => {
  assert.deepEqual(sent(SPOT, { x: undefined, z: 1, y: undefined }), { z: 1 });
  assert.deepEqual(sent(shape('map', { key: 'string', value: 'u8' }), { a: 1, b: undefined }), { a: 1 });
  assert.deepEqual(sent(ORDER, { Follow: undefined, Go: { x: 3 } }), { Go: { x: 3 } });
});

test("a field may come from a class's getter", () => {
  class Spot {
    z = 2;
    get x() {
      return 1;
    }
  }
  assert.deepEqual(sent(SPOT, new Spot()), { x: 1, z: 2 });
});

for (const [where, member, value, known, reason] of [
  ['a struct', SPOT, { x: 1, y: 2 }, { x: 1 }, 'args.a.y does not exist: args.a has x, z'],
  ['a struct with no fields', shape('struct'), { y: 2 }, {}, 'args.a.y does not exist: args.a has no fields'],
  ['a struct given as a Map', SPOT, new Map([['y', 2]]), {}, 'args.a.y does not exist: args.a has x, z'],
  ['an option', shape('option', { item: SPOT }), { y: null }, {}, 'args.a.y does not exist: args.a has x, z'],
  [
    'a list',
    shape('list', { item: SPOT }),
    [{ x: 1 }, { y: 2 }],
    [{ x: 1 }, {}],
    'args.a[1].y does not exist: args.a[1] has x, z',
  ],
  [
    "a map's value",
    shape('map', { key: 'string', value: SPOT }),
    { home: { y: 2 } },
    { home: {} },
    'args.a[home].y does not exist: args.a[home] has x, z',
  ],
  [
    "a map's key",
    shape('map', { key: SPOT, value: 'u8' }),
    new Map([[{ x: 1, y: 2 }, 3]]),
    new Map([[{ x: 1 }, 3]]),
    'a key of args.a.y does not exist: a key of args.a has x, z',
  ],
  ['a variant', ORDER, { Go: { x: 1, y: 2 } }, { Go: { x: 1 } }, 'args.a.Go.y does not exist: args.a.Go has x'],
  [
    'a ref',
    shape('struct', { next: shape('option', { item: shape('ref', {}, 'Link') }) }, 'Link'),
    { next: { nxet: null } },
    { next: {} },
    'args.a.next.nxet does not exist: args.a.next has next',
  ],
]) {
  test(`an unknown name in ${where} is refused, or else left out`, () => {
    const args = shape('struct', { a: member });
    resolveRefs({ kinds: [{ fields: [], calls: [{ args }] }] });
    assert.throws(() => encodeArguments(args, { a: value }), { code: 'bad_arguments', outcome: 'not_run', reason });
    assert.deepEqual(encodeArguments(args, { a: value }, 'omit'), pack({ a: known }));
  });
}

test('keys that differ only in a field that is left out are refused', () => {
  const args = shape('struct', { a: shape('map', { key: SPOT, value: 'u8' }) });
  const heights = new Map([1, 2].map((y) => [{ x: 1, y }, y]));
  const reason = 'args.a[entry 1] has the same key as an earlier entry';
  assert.throws(() => encodeArguments(args, { a: heights }, 'omit'), { code: 'bad_arguments', reason });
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
    ['unit', 5, 'args.a must be null'],
    [shape('struct'), [], 'args.a must be an object'],
    [SPOT, Promise.resolve({ x: 1 }), 'args.a must be an object'],
    [shape('map', { key: 'u8', value: 'unit' }), new Set([1]), 'args.a must be an object'],
    [shape('map', { key: 'u8', value: 'u8' }), { 1: 1, '01': 2 }, 'args.a[01] has the same key as an earlier entry'],
    [shape('list', { item: 'string' }), ['x', 2], 'args.a[1] must be a string'],
  ]) {
    assert.throws(() => bytesOf(member, value), { name: 'Refusal', code: 'bad_arguments', outcome: 'not_run', reason });
  }
});
