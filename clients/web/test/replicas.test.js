import assert from 'node:assert/strict';
import { test } from 'node:test';
import { decodeServerMessage } from '../sdk/messages.js';
import { Replicas } from '../sdk/replicas.js';
import { AVATAR, BASE, CELL, MODIFIED, SCHEMA, SPACE, WATCHED } from './support/wire.js';
import { edits, fields, idBytes, idHex, kind, serverBytes } from './support/wire.js';

const hero = (values, pose) => ({ shortId: 0, entity: idBytes(1), kind: 0, pose, edits: fields(values) });
const monster = (byte) => ({
  shortId: 3,
  entity: idBytes(byte),
  kind: 1,
  pose: { x: 8 },
  edits: fields({ 0: 30, 1: 'Wolf' }),
});

const account = { entity: idBytes(7), kind: 2, edits: fields({ 0: 1 }) };
const guild = (byte, name) => ({
  part: WATCHED,
  entity: idBytes(byte),
  reset: true,
  schema: SCHEMA,
  enters: [{ entity: idBytes(byte), kind: 3, edits: fields({ 0: name }) }],
});
const set = (shortId, field, value) => ({ shortId, edits: edits([field, MODIFIED, value]) });

const AVATAR_FRAME = { part: AVATAR, reset: true, schema: SCHEMA, enters: [hero({ 1: 5 })] };
const CELL_FRAME = {
  tick: 1,
  reset: true,
  schema: SCHEMA,
  space: SPACE,
  enters: [hero({ 0: 100 }, { x: 4, z: 8 }), monster(2)],
};

/** Reports as text, with each entity named by the byte that fills its id. */
const told = (reports) =>
  reports.map(([event, subject, change]) => {
    const name = subject?.id ? parseInt(subject.id.slice(0, 2), 16) : subject?.name;
    return change ? `${change.type} ${name} ${change.field}: ${change.before} to ${change.after}` : `${event} ${name}`;
  });

/** An account, handed to a hero, and then these frames. */
function world(frames = [AVATAR_FRAME, CELL_FRAME]) {
  const replicas = new Replicas();
  const apply = (frame) =>
    told(replicas.apply(decodeServerMessage(serverBytes({ frame: { part: CELL, tick: 2, ...frame } })).frame, 0));
  replicas.welcome(idHex(7));
  const first = [
    ...apply({ part: BASE, reset: true, schema: SCHEMA, enters: [account] }),
    ...told(replicas.handOver(idHex(1))),
    ...frames.flatMap(apply),
  ];
  return { replicas, apply, first, player: replicas.player, wolf: replicas.inView.get(idHex(2)) };
}

test("the player's two parts are one replica, whichever comes first", () => {
  for (const [frames, reports] of [
    [
      [AVATAR_FRAME, CELL_FRAME],
      ['space meadow', 'enter 1', 'added 1 hp: undefined to 100', 'enter 2'],
    ],
    [
      [CELL_FRAME, AVATAR_FRAME],
      ['space meadow', 'enter 1', 'enter 2', 'added 1 gold: undefined to 5'],
    ],
  ]) {
    const { replicas, first, player } = world(frames);
    assert.deepEqual(first, ['ready 7', 'ready 1', ...reports]);
    assert.deepEqual([player.kind, player.get('Purse', 'gold'), player.get('Vitals', 'hp')], ['Hero', 5, 100]);
    assert.deepEqual(player.position, { x: 1, y: 0, z: 2, facing: 0 });
    assert.equal(replicas.inView.get(idHex(1)), player);
    assert.deepEqual([replicas.account.get('Roster', 'count'), replicas.space.entity], [1, idHex(0xee)]);
  }
});

test('a handover empties the view, and the avatar keeps its last values', () => {
  const { replicas, player } = world();
  assert.deepEqual(told(replicas.handOver(idHex(7))), ['leave 1', 'leave 2', 'space undefined', 'ready 7']);
  assert.deepEqual([replicas.inView.size, replicas.space], [0, undefined]);
  assert.equal(replicas.player, replicas.account);
  assert.deepEqual([player.get('Purse', 'gold'), player.get('Vitals', 'hp')], [5, 100]);
});

test('there is no player between a handover and its first frame', () => {
  const { replicas, apply } = world([]);
  apply({ part: BASE, updates: [set(0, 0, 2)] });
  assert.equal(replicas.player, undefined);
});

test('an update changes only its fields', () => {
  const { apply, wolf } = world();
  assert.deepEqual(apply({ updates: [set(3, 0, 12)] }), ['modified 2 hp: 30 to 12']);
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
  const reports = apply({ leaves: [3], enters: [monster(9)], updates: [set(3, 0, 1)] });
  assert.deepEqual(reports, ['leave 2', 'enter 9', 'modified 9 hp: 30 to 1']);
  assert.deepEqual([...replicas.inView.keys()], [idHex(1), idHex(9)]);
  assert.deepEqual([wolf.get('Vitals', 'hp'), wolf.position.x], [30, 2]);
});

test('a reset of the cell part with no space keeps its schema and all of the base part', () => {
  const { replicas, apply, player } = world();
  assert.deepEqual(apply({ reset: true }), ['leave 1', 'leave 2', 'removed 1 hp: 100 to undefined', 'space undefined']);
  assert.deepEqual(
    [player.get('Purse', 'gold'), player.get('Vitals', 'hp'), player.position],
    [5, undefined, undefined],
  );
  apply({ reset: true, space: { ...SPACE, name: 'forest', precision: 1 }, enters: [hero({ 0: 70 }, { x: 9 })] });
  assert.deepEqual([replicas.space.name, player.get('Vitals', 'hp'), player.position.x], ['forest', 70, 9]);
});

test('a reset of a base part keeps the replica, and sends its fields afresh', () => {
  const { replicas, apply } = world();
  const before = replicas.account;
  assert.deepEqual(apply({ part: BASE, reset: true, enters: [{ ...account, edits: fields({ 0: 4 }) }] }), [
    'removed 7 count: 1 to undefined',
    'added 7 count: undefined to 4',
  ]);
  assert.equal(replicas.account, before);
});

test('each watched entity has a series of its own, which outlasts a reset and a handover', () => {
  const { replicas, apply } = world();
  assert.deepEqual([...apply(guild(8, 'Owls')), ...apply(guild(9, 'Foxes'))], ['watch 8', 'watch 9']);
  const owls = replicas.watched.get(idHex(8));
  assert.deepEqual(apply(guild(8, 'Larks')), ['removed 8 name: Owls to undefined', 'added 8 name: undefined to Larks']);
  replicas.handOver(idHex(7));
  apply({ part: WATCHED, entity: idBytes(8), updates: [set(0, 0, 'Wrens')] });
  assert.deepEqual(apply({ part: WATCHED, entity: idBytes(8), leaves: [0] }), ['unwatch 8']);
  assert.equal(owls.get('Charter', 'name'), 'Wrens');
  assert.deepEqual(
    Array.from(replicas.watched.values(), (entity) => entity.get('Charter', 'name')),
    ['Foxes'],
  );
});

test('a watched entity that is also in view is one replica', () => {
  const { replicas, apply, wolf } = world();
  const schema = { kinds: [kind('Monster', { 'Pack.size': 'u8' })] };
  apply({ part: WATCHED, entity: idBytes(2), schema, enters: [{ entity: idBytes(2), edits: fields({ 0: 6 }) }] });
  assert.equal(replicas.watched.get(idHex(2)), wolf);
  apply({ leaves: [3] });
  assert.deepEqual([wolf.get('Pack', 'size'), wolf.get('Vitals', 'hp'), wolf.position], [6, undefined, undefined]);
});

test('a new schema renumbers the kinds and fields of its own series alone', () => {
  const { apply, player } = world();
  const schema = { kinds: [kind('Monster', {}), kind('Hero', { 'Vitals.rage': 'bool', 'Vitals.hp': 'u32' })] };
  apply({ reset: true, schema, space: SPACE, enters: [{ ...hero({ 0: true, 1: 7 }), kind: 1 }] });
  apply({ part: AVATAR, updates: [set(0, 1, 6)] });
  assert.deepEqual(
    [player.get('Vitals', 'rage'), player.get('Vitals', 'hp'), player.get('Purse', 'gold')],
    [true, 7, 6],
  );
});

test('a frame that contradicts the view is refused', () => {
  assert.throws(() => world().apply({ leaves: [8] }), /short id 8 is not in view/);
  assert.throws(() => world().apply({ enters: [monster(9)] }), /short id 3 is already in view/);
  assert.throws(() => world().apply({ enters: [{ shortId: 8, kind: 5 }] }), /kind 5 is not in the schema/);
  assert.throws(() => world().apply({ updates: [set(3, 9, 0)] }), /field 9 of Monster/);
});
