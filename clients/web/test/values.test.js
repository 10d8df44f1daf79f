import assert from 'node:assert/strict';
import { test } from 'node:test';
import { resolveRefs } from '../sdk/shapes.js';
import { decodeArguments, decodeValue } from '../sdk/values.js';
import { idHex, idValue, kind, pack, record, shape } from './support/wire.js';

const mapBy = (key) => shape('map', { key, value: 'u8' });

test("the key's shape decides between an object and a Map, even when there are no keys", () => {
  for (const key of ['u128', 'f32', 'bool', 'string', 'entity', shape('enum', { Red: 'unit' })]) {
    assert.deepEqual(decodeValue(pack({}), mapBy(key)), record({}));
  }
  for (const key of ['bytes', shape('option', { item: 'u8' }), shape('struct'), shape('enum', { Some: 'u8' })]) {
    assert.deepEqual(decodeValue(pack({}), shape('option', { item: mapBy(key) })), new Map());
  }
});

test('with no shape, the keys decide', () => {
  const args = decodeArguments(pack({ ids: new Map([[idValue(3), 1]]), tiles: new Map([[{ x: 1 }, 2]]) }));
  assert.deepEqual(args, record({ ids: record({ [idHex(3)]: 1 }), tiles: new Map([[record({ x: 1 }), 2]]) }));
});

test('a key named __proto__ is only a key', () => {
  const value = decodeValue(pack(new Map([['__proto__', { polluted: true }]])));
  assert.deepEqual(Object.keys(value), ['__proto__']);
  assert.equal(value.polluted, undefined);
  assert.equal({}.polluted, undefined);
});

test('arguments are a map, or nothing', () => {
  assert.deepEqual(decodeArguments(new Uint8Array()), record({}));
  assert.throws(() => decodeArguments(pack([1])), /expected a MessagePack map/);
});

test('a ref stands for the nearest enclosing shape of its name, which must be there', () => {
  const inner = shape('list', { item: shape('ref', {}, 'Node') }, 'Node');
  resolveRefs({ kinds: [kind('Tree', { 'Tree.root': shape('struct', { inner }, 'Node') })] });
  assert.equal(inner.members[0].shape, inner);
  const stray = kind('Tree', { 'Tree.root': shape('list', { item: shape('ref', {}, 'Node') }) });
  assert.throws(() => resolveRefs({ kinds: [stray] }), /no shape named Node/);
});
