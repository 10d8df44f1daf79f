import assert from 'node:assert/strict';
import { test } from 'node:test';
import { applyEdits } from '../sdk/edits.js';
import { resolveRefs } from '../sdk/shapes.js';
import { ADDED, MODIFIED, REMOVED, REPLACED, edits, kind, record, shape } from './support/wire.js';

const LIST = shape('list', { item: 'string' });

/** One field with this value. `edit` gives each change as [type, path, before, after]. */
function field(fieldShape, value) {
  const hero = kind('Hero', { 'Bag.items': fieldShape });
  resolveRefs({ kinds: [hero] });
  const values = new Map();
  const edit = (...list) =>
    applyEdits(values, hero, edits(...list.map((one) => [0, ...one]))).map(({ type, path, before, after }) => [
      type,
      path,
      before,
      after,
    ]);
  edit([ADDED, value]);
  return { edit, value: () => values.get(hero.fields[0]) };
}

test('the example of an edit in docs/protocol.md', () => {
  const items = shape('map', { key: 'u32', value: shape('struct', { count: 'u32' }) });
  const hero = kind('Hero', { 'Look.name': 'string', 'Look.hue': 'u16', 'Bag.items': items });
  const values = new Map();
  applyEdits(values, hero, edits([2, ADDED, new Map([[9999, { count: 4 }]])]));
  assert.deepEqual(applyEdits(values, hero, Uint8Array.from(Buffer.from('940bcd270fa5636f756e7405', 'hex'))), [
    { type: 'modified', component: 'Bag', field: 'items', path: [9999, 'count'], before: 4, after: 5 },
  ]);
  assert.equal(values.get(hero.fields[2])[9999].count, 5);
});

test('edits to a list apply in order, each to what the last one left', () => {
  const { edit, value } = field(LIST, ['a', 'b']);
  assert.deepEqual(edit([ADDED, 0, 'x'], [REMOVED, 1], [REPLACED, 1, 'y'], [ADDED, 2, 'z'], [MODIFIED, 0, 'X']), [
    ['added', [0], undefined, 'x'],
    ['removed', [1], 'a', undefined],
    ['replaced', [1], 'b', 'y'],
    ['added', [2], undefined, 'z'],
    ['modified', [0], 'x', 'X'],
  ]);
  assert.deepEqual(value(), ['X', 'y', 'z']);
});

test('with no step a field is set, hidden and shown, and nil is a value', () => {
  const { edit, value } = field(shape('option', { item: 'u8' }), 1);
  assert.deepEqual(edit([MODIFIED, null], [REMOVED]), [
    ['modified', [], 1, null],
    ['removed', [], null, undefined],
  ]);
  assert.equal(value(), undefined);
  assert.deepEqual(edit([ADDED, null]), [['added', [], undefined, null]]);
});

test('steps lead through structs, variants, options and refs, and the shape follows them', () => {
  const marks = shape('map', { key: 'bytes', value: 'u8' });
  const contents = shape('map', { key: 'u32', value: shape('ref', {}, 'Item') });
  const item = shape('enum', { Gem: 'unit', Map: marks, Pouch: shape('option', { item: contents }) }, 'Item');
  const { edit, value } = field(shape('struct', { held: item }), { held: { Pouch: new Map([[1, 'Gem']]) } });
  edit([ADDED, 'held', 'Pouch', 2, { Map: {} }], [REMOVED, 'held', 'Pouch', 1]);
  assert.deepEqual(value(), record({ held: record({ Pouch: record({ 2: record({ Map: new Map() }) }) }) }));
});

test("a compound key is found by its contents, and the path has the map's own key", () => {
  const key = shape('struct', { name: 'string', tags: LIST });
  const [one, other] = [['a', 'b'], ['a,b']].map((tags) => ({ name: 'n', tags }));
  const { edit, value } = field(shape('map', { key, value: 'u8' }), new Map([[one, 1]]));
  const changes = edit([ADDED, other, 2], [MODIFIED, { tags: one.tags, name: 'n' }, 3], [REPLACED, other, 4]);
  assert.deepEqual(
    changes.map(([, [step], before]) => [before, value().get(step)]),
    [
      [undefined, 4],
      [1, 3],
      [2, 4],
    ],
  );
  edit([REMOVED, one]);
  assert.deepEqual(value(), new Map([[record(other), 4]]));
});

test('a step reaches no prototype', () => {
  const { edit, value } = field(shape('map', { key: 'string', value: shape('struct', { a: 'u8' }) }), {});
  assert.throws(() => edit([ADDED, '__proto__', 'a', 1]), /does not fit/);
  edit([ADDED, '__proto__', { a: 1 }]);
  assert.deepEqual([Object.keys(value()), value().a, {}.a], [['__proto__'], undefined, undefined]);
});

test('an edit that does not fit the value is refused', () => {
  for (const bad of [
    [ADDED, ['a']],
    [ADDED, 2, 'a'],
    [ADDED, -1, 'a'],
    [REMOVED, 1],
    [MODIFIED, 'length', 0],
    [MODIFIED, 0, 0, 'a'],
  ]) {
    assert.throws(() => field(LIST, ['a']).edit(bad), /an edit to Bag.items does not fit/);
  }
  assert.throws(() => field(LIST, []).edit([MODIFIED]), /has no value/);
});
