import { kind, shape } from '../../test/support/wire.js';
import { entity, id, int, map, struct } from './notation.js';
import { ADDED, ANN, BASE, MODIFIED, REMOVED, REPLACED, frame, logIn, seen, update } from './steps.js';

const spot = shape('struct', { x: 'i16', z: 'i16' }, 'Spot');
const item = shape('struct', { count: 'u32' }, 'Item');
const pouch = shape('struct', { coins: 'u8', inside: shape('list', { item: shape('ref', {}, 'Pouch') }) }, 'Pouch');

export const HOLDER = kind('Holder', {
  'Bag.gold': 'u32',
  'Bag.names': shape('list', { item: 'string' }),
  'Bag.items': shape('map', { key: 'u32', value: item }),
  'Bag.home': shape('option', { item: spot }),
  'Bag.order': shape('enum', { Halt: 'unit', Go: spot }, 'Order'),
  'Bag.marks': shape('map', { key: spot, value: 'u8' }),
  'Bag.friends': shape('map', { key: 'entity', value: 'string' }),
  'Bag.pouch': pouch,
  'Bag.debts': shape('map', { key: 'u128', value: 'u8' }),
});
export const FIELD = Object.fromEntries(HOLDER.fields.map(({ name }, index) => [name, index]));

const place = (x, z) => struct({ x, z });
const count = (count) => struct({ count });
const bag = (coins, ...inside) => struct({ coins, inside });
const WIDE = int(2n ** 100n);

/**
 * One field, from `start`. Each step is a note, the edits of one update, the field's value after it, and the changes.
 * Undefined stands for a hidden field.
 */
function story(name, field, start, ...steps) {
  const fields = (value) => (value === undefined ? {} : { [`Bag.${field}`]: value });
  const step = ([note, list, value, ...changes]) =>
    frame(
      note,
      { part: BASE, updates: [update(0, ...list.map((edit) => [FIELD[field], ...edit]))] },
      {
        entities: [seen(ANN, 'Holder', fields(value))],
        changes: changes.map((change) => ({ entity: id(ANN), field: `Bag.${field}`, ...change })),
      },
    );
  return { name, steps: [...logIn(HOLDER, start === undefined ? {} : { [FIELD[field]]: start }), ...steps.map(step)] };
}

const added = (path, after) => ({ type: 'added', path, after });
const removed = (path, before) => ({ type: 'removed', path, before });
const replaced = (path, before, after) => ({ type: 'replaced', path, before, after });
const modified = (path, before, after) => ({ type: 'modified', path, before, after });

export const edits = [
  story(
    'a whole field',
    'gold',
    undefined,
    ['Shown', [[ADDED, 1]], 1, added([], 1)],
    ['Modified', [[MODIFIED, 2]], 2, modified([], 1, 2)],
    ['Hidden', [[REMOVED]], undefined, removed([], 2)],
  ),
  story(
    'Replaced with no step reports only a difference',
    'names',
    undefined,
    ['Hidden, as it was', [[REPLACED]], undefined],
    ['Shown', [[REPLACED, ['a']]], ['a'], added([], ['a'])],
    ['The same', [[REPLACED, ['a']]], ['a']],
    ['Another value', [[REPLACED, ['b']]], ['b'], modified([], ['a'], ['b'])],
    ['Hidden', [[REPLACED]], undefined, removed([], ['b'])],
  ),
  story(
    'a list',
    'names',
    ['b'],
    ['Before the first', [[ADDED, 0, 'a']], ['a', 'b'], added([0], 'a')],
    ['At the end', [[ADDED, 2, 'c']], ['a', 'b', 'c'], added([2], 'c')],
    ['Replaced', [[REPLACED, 1, 'x']], ['a', 'x', 'c'], replaced([1], 'b', 'x')],
    ['Modified', [[MODIFIED, 2, 'y']], ['a', 'x', 'y'], modified([2], 'c', 'y')],
    [
      'Each index counts after the last edit',
      [
        [REMOVED, 0],
        [REMOVED, 0],
      ],
      ['y'],
      removed([0], 'a'),
      removed([0], 'x'),
    ],
  ),
  story(
    'a map',
    'items',
    map([9999, count(4)]),
    ["The page's example", [[MODIFIED, 9999, 'count', 5]], map([9999, count(5)]), modified([9999, 'count'], 4, 5)],
    ['Added', [[ADDED, 7, count(1)]], map([9999, count(5)], [7, count(1)]), added([7], count(1))],
    ['Replaced', [[REPLACED, 7, count(2)]], map([9999, count(5)], [7, count(2)]), replaced([7], count(1), count(2))],
    ['Removed', [[REMOVED, 9999]], map([7, count(2)]), removed([9999], count(5))],
  ),
  story(
    'an option takes no step, and an empty one is not hidden',
    'home',
    null,
    ['Filled', [[MODIFIED, place(1, 2)]], place(1, 2), modified([], null, place(1, 2))],
    ['Inside', [[MODIFIED, 'z', -3]], place(1, -3), modified(['z'], 2, -3)],
    ['Emptied', [[REPLACED, null]], null, modified([], place(1, -3), null)],
  ),
  story(
    "a variant's name is a step",
    'order',
    struct({ Go: place(1, 2) }),
    ['Inside', [[MODIFIED, 'Go', 'x', 5]], struct({ Go: place(5, 2) }), modified(['Go', 'x'], 1, 5)],
    ['Another variant', [[MODIFIED, 'Halt']], 'Halt', modified([], struct({ Go: place(5, 2) }), 'Halt')],
  ),
  story(
    'keys that are structs',
    'marks',
    map([place(1, 2), 1], [place(2, 1), 2]),
    ['Modified', [[MODIFIED, place(2, 1), 3]], map([place(1, 2), 1], [place(2, 1), 3]), modified([place(2, 1)], 2, 3)],
    ['Removed', [[REMOVED, place(1, 2)]], map([place(2, 1), 3]), removed([place(1, 2)], 1)],
    ['Back', [[ADDED, place(1, 2), 4]], map([place(2, 1), 3], [place(1, 2), 4]), added([place(1, 2)], 4)],
  ),
  story(
    'keys that are entities',
    'friends',
    map(),
    ['Added', [[ADDED, entity(0xb1), 'Bo']], map([entity(0xb1), 'Bo']), added([entity(0xb1)], 'Bo')],
    ['Removed', [[REMOVED, entity(0xb1)]], map(), removed([entity(0xb1)], 'Bo')],
  ),
  story('keys of 128 bits', 'debts', map([WIDE, 1]), [
    'Modified',
    [[MODIFIED, WIDE, 2]],
    map([WIDE, 2]),
    modified([WIDE], 1, 2),
  ]),
  story(
    'a type that contains itself',
    'pouch',
    bag(1, bag(2)),
    [
      'Added',
      [[ADDED, 'inside', 0, 'inside', 0, bag(3)]],
      bag(1, bag(2, bag(3))),
      added(['inside', 0, 'inside', 0], bag(3)),
    ],
    [
      'Modified',
      [[MODIFIED, 'inside', 0, 'inside', 0, 'coins', 4]],
      bag(1, bag(2, bag(4))),
      modified(['inside', 0, 'inside', 0, 'coins'], 3, 4),
    ],
  ),
];
