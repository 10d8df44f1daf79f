import assert from 'node:assert/strict';
import { test } from 'node:test';
import { decodeServerMessage } from '../sdk/messages.js';
import { Replicas } from '../sdk/replicas.js';
import { BASE, CELL, SCHEMA, SPACE, fields, idBytes, idHex, kind, serverBytes } from './support/wire.js';

const hero = (values, pose) => ({ shortId: 0, entity: idBytes(1), kind: 0, pose, fields: fields(values) });
const monster = (byte) => ({
  shortId: 3,
  entity: idBytes(byte),
  kind: 1,
  pose: { x: 8 },
  fields: fields({ 0: 30, 1: 'Wolf' }),
});

/** A hero, seen by both parts, and one monster. `apply` names entities by the byte that fills their id. */
function world() {
  const replicas = new Replicas();
  const apply = (frame) =>
    replicas
      .apply(decodeServerMessage(serverBytes({ frame: { part: CELL, tick: 2, ...frame } })).frame, 0)
      .map(([event, subject, ...rest]) => [
        event,
        subject?.id ? parseInt(subject.id.slice(0, 2), 16) : subject?.name,
        ...rest,
      ]);
  const first = [
    ...apply({ part: BASE, tick: 0, reset: true, schema: SCHEMA, enters: [hero({ 1: 5 })] }),
    ...apply({
      tick: 1,
      reset: true,
      schema: SCHEMA,
      space: SPACE,
      enters: [hero({ 0: 100 }, { x: 4, z: 8 }), monster(2)],
    }),
  ];
  return { replicas, apply, first, player: replicas.entities.get(idHex(1)), wolf: replicas.entities.get(idHex(2)) };
}

test("the player's two parts are one replica, which enters once", () => {
  const { first, player } = world();
  assert.deepEqual(first, [
    ['enter', 1],
    ['space', 'meadow'],
    ['change', 1, 'Vitals', 'hp', undefined],
    ['enter', 2],
  ]);
  assert.deepEqual([player.kind, player.get('Purse', 'gold'), player.get('Vitals', 'hp')], ['Hero', 5, 100]);
  assert.deepEqual(player.position, { x: 1, y: 0, z: 2, facing: 0 });
});

test('an update changes only its fields, and tells the value before', () => {
  const { apply, wolf } = world();
  assert.deepEqual(apply({ updates: [{ shortId: 3, fields: fields({ 0: 12 }) }] }), [
    ['change', 2, 'Vitals', 'hp', 30],
  ]);
  assert.deepEqual([wolf.get('Vitals', 'hp'), wolf.get('Beast', 'species')], [12, 'Wolf']);
});

test('moves add to the last pose', () => {
  const { apply, player, wolf } = world();
  apply({ moves: Uint8Array.of(0x05, 0x08, 0x03, 0x28, 0x40) });
  assert.deepEqual(player.position, { x: 2, y: 0, z: 1.5, facing: 0 });
  assert.deepEqual(wolf.position, { x: 2, y: 0, z: 0, facing: Math.PI / 2 });
});

test('a short id is used again in the frame that frees it, and the one that left keeps its values', () => {
  const { replicas, apply, wolf } = world();
  const notices = apply({ leaves: [3], enters: [monster(9)], updates: [{ shortId: 3, fields: fields({ 0: 1 }) }] });
  assert.deepEqual(notices, [
    ['leave', 2],
    ['enter', 9],
    ['change', 9, 'Vitals', 'hp', 30],
  ]);
  assert.deepEqual([...replicas.entities.keys()], [idHex(1), idHex(9)]);
  assert.deepEqual([wolf.get('Vitals', 'hp'), wolf.position.x], [30, 2]);
});

test('a reset of the cell part keeps its schema and all of the base part', () => {
  const { replicas, apply, player } = world();
  assert.deepEqual(apply({ reset: true }), [
    ['leave', 2],
    ['space', undefined],
  ]);
  assert.deepEqual(
    [player.get('Purse', 'gold'), player.get('Vitals', 'hp'), player.position],
    [5, undefined, undefined],
  );
  apply({ reset: true, space: { ...SPACE, name: 'forest', precision: 1 }, enters: [hero({ 0: 70 }, { x: 9 })] });
  assert.deepEqual([replicas.space.name, player.get('Vitals', 'hp'), player.position.x], ['forest', 70, 9]);
});

test('a new schema renumbers the kinds and fields of its own part alone', () => {
  const { apply, player, wolf } = world();
  const schema = {
    kinds: [kind('Monster', ['Beast.rage', 'Beast.species', 'Vitals.hp']), kind('Hero', ['Purse.gold'])],
  };
  apply({ schema, updates: [{ shortId: 3, fields: fields({ 0: true, 2: 7 }) }] });
  apply({ part: BASE, updates: [{ shortId: 0, fields: fields({ 1: 6 }) }] });
  assert.deepEqual([wolf.get('Beast', 'rage'), wolf.get('Vitals', 'hp'), player.get('Purse', 'gold')], [true, 7, 6]);
});

test("the server's names reach no prototype", () => {
  const { apply, wolf } = world();
  apply({
    schema: { kinds: [kind('Monster', ['__proto__.polluted'])] },
    updates: [{ shortId: 3, fields: fields({ 0: 1 }) }],
  });
  assert.equal(wolf.get('__proto__', 'polluted'), 1);
  assert.equal({}.polluted, undefined);
  assert.equal(wolf.get('constructor', 'name'), undefined);
});

test('a frame that contradicts the view is refused', () => {
  assert.throws(() => world().apply({ leaves: [8] }), /short id 8 is not in view/);
  assert.throws(() => world().apply({ enters: [monster(9)] }), /short id 3 is already in view/);
  assert.throws(() => world().apply({ enters: [{ shortId: 8, kind: 5 }] }), /kind 5 is not in the schema/);
  assert.throws(() => world().apply({ updates: [{ shortId: 3, fields: fields({ 9: 0 }) }] }), /field 9 of Monster/);
});
