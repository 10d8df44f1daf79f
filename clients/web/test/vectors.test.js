import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { setImmediate as settled } from 'node:timers/promises';
import { ExtData, decode } from '@msgpack/msgpack';
import { FILES, FOLDER } from '../scripts/vectors/files.js';
import { hex, pack } from '../scripts/vectors/notation.js';
import { encodeArguments } from '../sdk/arguments.js';
import { Clock } from '../sdk/clock.js';
import { resolveRefs } from '../sdk/shapes.js';
import { decodeValue } from '../sdk/values.js';
import { Stage, native, unhex, vectors } from './support/vectors.js';
import { clientMessage } from './support/wire.js';

test('the files are what `npm run vectors` writes', () => {
  for (const [name, text] of FILES) assert.ok(readFileSync(new URL(name, FOLDER), 'utf8') === text, name);
});

/** By another codec, which tells an entity from a string. Widths and the order of a map do not count. */
function independently(bytes) {
  const narrow = (value) => (value instanceof ExtData ? `ext ${value.type} ${hex(value.data)}` : value);
  const mapKeyConverter = (key) => JSON.stringify([key], (_, part) => narrow(part));
  return decode(bytes, { useBigInt64: true, mapKeyConverter });
}

for (const { name, shape, value, encodings } of vectors('values')) {
  test(`values: ${name}`, () => {
    resolveRefs({ kinds: [{ fields: [{ shape }], calls: [] }] });
    for (const encoding of encodings) assert.deepEqual(decodeValue(unhex(encoding), shape), native(value));
    // The arguments are a map of one entry, whose head and key take three bytes.
    const own = encodeArguments({ members: [{ name: 'v', shape }] }, { v: native(value) }).subarray(3);
    if (!encodings.includes(hex(own))) assert.deepEqual(independently(own), independently(unhex(encodings[0])));
    assert.deepEqual(decodeValue(own, shape), native(value));
  });
}

for (const { name, welcome, pongs } of vectors('clock')) {
  test(`clock: ${name}`, () => {
    const clock = new Clock();
    clock.welcome(welcome.server_micros, welcome.received_micros);
    assert.equal(clock.offsetMicros, welcome.offset_micros);
    for (const pong of pongs) {
      clock.pong(pong.server_micros, pong.sent_micros, pong.received_micros);
      assert.equal(clock.offsetMicros, pong.offset_micros);
    }
  });
}

const mapValues = (object, change) => Object.fromEntries(Object.entries(object).map(([key, it]) => [key, change(it)]));
const byId = (a, b) => a.id.localeCompare(b.id);

function describeEntity(entity) {
  const fields = entity.parts
    .flatMap(({ kind }) => kind.fields)
    .map(({ component, name }) => [`${component}.${name}`, entity.get(component, name)])
    .filter(([, value]) => value !== undefined);
  const { id, kind, position } = entity;
  const pose = position ? { ...position, facing: Math.round((position.facing / Math.PI) * 128) } : null;
  return { id, kind, fields: Object.fromEntries(fields), pose };
}

/** For each key of the state: how to read it, and what to make of the expectation. */
const STATE = {
  account: [({ client }) => client.account?.id ?? null],
  player: [({ client }) => client.player?.id ?? null],
  space: [
    ({ client: { space } }) => (space ? { name: space.name, entity: space.entity, tick_hz: space.tickHz } : null),
  ],
  view: [({ client }) => [...client.entities.keys()].sort()],
  watched: [({ client }) => [...client.watched.keys()].sort()],
  entities: [
    ({ client: { account, player, entities, watched } }) =>
      [...new Set([account, player, ...entities.values(), ...watched.values()])]
        .filter(Boolean)
        .map(describeEntity)
        .sort(byId),
    (entities) => entities.map((entity) => ({ ...entity, fields: mapValues(entity.fields, native) })),
  ],
  ping: [
    (stage) => {
      stage.pass();
      const { turn = 0, welcomed = false, acks = [] } = stage.socket.sentOf('ping').at(-1);
      const named = acks.map(({ part, entity = [], event }) => ({ part, entity: hex(entity), event }));
      return { turn, welcomed, acks: named.sort((a, b) => a.part - b.part || a.entity.localeCompare(b.entity)) };
    },
  ],
};

/** What a step has caused. */
class Effects {
  constructor(client) {
    this.clear();
    client.on('refusal', ({ code }) => this.refused_sends.push(code));
    client.on('notice', (text) => this.notices.push(text));
    client.on('queued', (position) => (this.queued = position));
    client.on('interrupt', ({ code, reason }) => (this.close = { code, reason, resumes: true }));
    client.on('close', ({ code, reason }) => (this.close = { code, reason, resumes: false }));
    client.on('change', ({ id }, { component, field, ...rest }) => {
      this.changes.push({ entity: id, field: `${component}.${field}`, ...rest });
    });
    for (const name of ['Said', 'Died']) client.handle(name, (args) => this.calls.push({ name, args }));
  }

  clear() {
    Object.assign(this, { replies: [], refused_sends: [], calls: [], changes: [], notices: [] });
    this.queued = undefined;
    this.close = undefined;
  }

  follow({ part, number }, promise) {
    promise?.then(
      (value) => this.replies.push({ part, number, value }),
      (refusal) => this.replies.push({ part, number, refusal }),
    );
  }

  check({ replies = [], refused_sends = [], calls = [], changes, notices = [], queued, close }) {
    assert.deepEqual(
      [this.refused_sends, this.notices, this.queued, this.close],
      [refused_sends, notices, queued, close],
    );
    assert.deepEqual(
      this.calls,
      calls.map(({ name, args }) => ({ name, args: native(args) })),
    );
    const change = (it) => ({ ...it, path: native(it.path), before: native(it.before), after: native(it.after) });
    if (changes) assert.deepEqual(this.changes, changes.map(change));
    this.replies.sort((a, b) => a.part - b.part || a.number - b.number);
    assert.equal(this.replies.length, replies.length);
    for (const [index, { part, number, value, refusal = {} }] of replies.entries()) {
      const got = this.replies[index];
      assert.deepEqual([got.part, got.number, got.value], [part, number, native(value)]);
      for (const [key, wanted] of Object.entries(refusal)) assert.deepEqual(got.refusal[key], native(wanted));
    }
  }
}

function checkSent(messages, expected = []) {
  const calls = messages.flatMap(({ call }) => call ?? []).sort((a, b) => a.part - b.part);
  assert.deepEqual(
    calls.map(({ part, number, turn = 0, name, args, wantsReply = false }) => [
      part,
      number,
      turn,
      name,
      hex(args),
      wantsReply,
    ]),
    expected.map((it) => [it.part, it.number, it.turn, it.name, hex(pack(it.args)), it.wants_reply]),
  );
}

function checkHello(bytes, expected) {
  const { guestToken, idToken, resume } = clientMessage(bytes, String).hello;
  const control = resume.control ? { ...resume.control, entity: hex(resume.control.entity) } : null;
  assert.deepEqual([guestToken, idToken], [undefined, undefined]);
  assert.deepEqual({ token: hex(resume.token), attempt: resume.attempt, control }, expected);
}

async function play(stage, effects, { receive, reject, call, reconnect, expect }) {
  const sentBefore = reconnect ? 0 : stage.socket.sent.length;
  if (reconnect) stage.reconnect();
  effects.clear();
  if (call) effects.follow(call, stage.call(call));
  else if (reconnect) checkHello(stage.socket.sentBytes[0], reconnect);
  else stage.receive(unhex(receive ?? reject));
  await settled();
  if (reject) {
    assert.deepEqual([effects.close?.code, effects.close?.resumes], ['bad_message', false]);
    return;
  }
  effects.check(expect);
  checkSent(stage.socket.sent.slice(sentBefore), expect.sent);
  for (const [key, [read, adapt = (it) => it]] of Object.entries(STATE)) {
    if (key in expect) assert.deepEqual(read(stage), adapt(expect[key]));
  }
}

for (const file of ['edits', 'moves', 'sessions', 'broken']) {
  for (const { name, steps } of vectors(file)) {
    test(`${file}: ${name}`, async (t) => {
      t.mock.timers.enable({ apis: ['setInterval', 'setTimeout'] });
      const stage = new Stage(t.mock.timers);
      const effects = new Effects(stage.client);
      for (const step of steps) {
        await play(stage, effects, step).catch((error) => {
          t.diagnostic(`at the step "${step.note}"`);
          throw error;
        });
      }
    });
  }
}
