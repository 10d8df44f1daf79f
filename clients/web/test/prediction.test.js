import assert from 'node:assert/strict';
import { test } from 'node:test';
import { decode } from '@msgpack/msgpack';
import { Client, Prediction, Walls } from '../sdk/index.js';
import { Rig, WELCOME, afresh } from './support/rig.js';
import { BASE, CELL, MODIFIED, SPACE, edits, fields, idBytes, kind, shape } from './support/wire.js';

const TICK_HZ = 16;
const TICK_MS = 1000 / TICK_HZ;
const SCHEMA = {
  kinds: [
    kind('Hero', {}, [
      { name: 'Controls', part: CELL, args: shape('struct', { x: 'f32' }) },
      { name: 'Buy', part: BASE },
    ]),
    kind('Stage', { 'Walls.width': 'u32', 'Walls.walkable': 'bytes', 'Walls.transparent': 'bytes' }),
  ],
};
/** An input of 1 moves the player by a metre. */
const RULES = { step: (at, { x }, seconds) => ({ ...at, x: at.x + x * seconds * TICK_HZ }) };

const assertNear = (value, wanted) => assert.ok(Math.abs(value - wanted) < 1e-5, `${value} is not ${wanted}`);

/** A player who has entered a space at tick 100, with the test for its server. */
class Match {
  tick = 100;

  static async start(t, { rules = RULES, rewinds = false } = {}) {
    const match = new Match();
    match.rig = new Rig(t);
    match.client = match.rig.client;
    match.prediction = new Prediction(match.client, 'Controls', rules);
    match.rewinds = rewinds;
    match.rig.deliver(WELCOME, afresh(BASE, 1, { schema: SCHEMA }));
    await match.rig.connected;
    match.enter(1, {});
    match.play(0);
    return match;
  }

  enter(player, inputAck, more) {
    const space = { ...SPACE, tickHz: TICK_HZ, precision: 1, rewinds: this.rewinds };
    const enters = [{ entity: idBytes(player), pose: {} }];
    this.rig.deliver(afresh(CELL, player, { schema: SCHEMA, tick: this.tick, space, enters, inputAck, ...more }));
  }

  frame(inputAck, more) {
    this.tick++;
    this.rig.deliver({ frame: { part: CELL, tick: this.tick, inputAck, ...more } });
  }

  /** Runs one animation frame after so many ticks, and returns how many inputs it asked for. */
  play(ticks, input = { x: 1 }) {
    let asked = 0;
    this.rig.nowMs += ticks * TICK_MS;
    this.prediction.update(() => {
      asked++;
      return input;
    });
    return asked;
  }

  /** Runs an animation frame in each of so many ticks. */
  playEach(ticks) {
    let asked = 0;
    for (let tick = 0; tick < ticks; tick++) asked += this.play(1);
    return asked;
  }

  get calls() {
    return this.rig.socket.sentOf('call');
  }
}

test('an input goes out for each tick, applies at once, and is drawn over its tick', async (t) => {
  const match = await Match.start(t);
  assert.deepEqual([match.play(0.5), match.play(0.5), match.play(0.25)], [0, 1, 0]);
  assert.deepEqual([match.prediction.state.x, match.prediction.position.x], [1, 0.25]);

  const sent = match.calls.map((call) => ({ ...call, args: decode(call.args) }));
  assert.deepEqual(sent, [{ part: CELL, number: 1, name: 'Controls', args: { x: 1 } }]);
});

test('there is no correction when the server agrees', async (t) => {
  const match = await Match.start(t);
  match.playEach(3);
  for (let lastCall = 1; lastCall < 40; lastCall++) {
    match.frame({ lastCall, x: lastCall });
    match.play(1);
    assert.deepEqual([match.prediction.correction, match.prediction.state.x], [0, lastCall + 3]);
  }
  match.play(0);
  assert.equal(match.prediction.correction, undefined);
});

test('a correction replays the pending inputs, and half of it is drawn away in 50 ms', async (t) => {
  const match = await Match.start(t);
  const { prediction } = match;
  match.playEach(3);
  const drawn = prediction.position;

  match.frame({ lastCall: 1, x: 1, z: 2 });
  match.play(0);
  assert.deepEqual([prediction.correction, prediction.state, prediction.position], [2, { x: 3, y: 0, z: 2 }, drawn]);
  match.play(50 / TICK_MS);
  assertNear(prediction.position.z, 1);
  match.play(50 / TICK_MS);
  assertNear(prediction.position.z, 1.5);
});

test('a correction of over 3 m is drawn at once', async (t) => {
  const match = await Match.start(t);
  match.playEach(2);
  match.frame({ lastCall: 1, x: 1, z: 3.5 });
  match.play(0);
  assert.deepEqual([match.prediction.correction, match.prediction.position], [3.5, { x: 2, y: 0, z: 3.5 }]);
});

test('a replay has each input as the server got it, and a state of the game may change in place', async (t) => {
  const rules = {
    serverState: (player, at) => ({ kind: player.kind, at, inputs: [] }),
    step(state, { x }) {
      state.at.x += 1;
      state.inputs.push(x);
      return state;
    },
    position: ({ at }) => at,
  };
  const match = await Match.start(t, { rules });
  const input = { x: 0.1 };
  match.play(1.5, input);
  assert.equal(match.prediction.position.x, 0.5);

  input.x = 9;
  match.frame({});
  match.play(0);
  assert.deepEqual(match.prediction.state, { kind: 'Hero', at: { x: 1, y: 0, z: 0 }, inputs: [Math.fround(0.1)] });
});

for (const [spare, inputs] of [
  [0, 171],
  [1, 160],
  [4, 136],
  [50, 136],
]) {
  test(`with ${spare} inputs to spare, 171 ticks bring ${inputs} inputs`, async (t) => {
    const match = await Match.start(t);
    for (let tick = 0; tick < 171; tick++) {
      match.frame({ lastCall: match.calls.length, spare });
      match.play(1);
    }
    assert.equal(match.calls.length, inputs);
  });
}

test('a stall is made up for by at most 100 ms of inputs', async (t) => {
  const match = await Match.start(t);
  assert.deepEqual([match.play(100), match.play(100)], [1, 2]);
});

test("at most a second's inputs wait for the server, and the player stands still meanwhile", async (t) => {
  const match = await Match.start(t);
  assert.equal(match.playEach(40), TICK_HZ);
  assert.equal(match.prediction.position.x, TICK_HZ);
  match.frame({ lastCall: 2, x: 2 });
  assert.equal(match.playEach(5), 2);
});

test('a handover drops the pending inputs, whose numbers begin again', async (t) => {
  const match = await Match.start(t);
  const { rig, prediction } = match;
  match.client.on('refusal', () => {});
  match.playEach(3);
  rig.deliver({ control: { turn: 1, entity: idBytes(2) } });
  assert.deepEqual([match.play(1), prediction.state, prediction.position], [0, undefined, undefined]);

  match.enter(2, { x: 10 });
  match.play(0);
  assert.deepEqual([prediction.state.x, prediction.correction], [10, undefined]);
  match.play(1);
  assert.deepEqual([match.calls.at(-1).number, match.calls.at(-1).turn, prediction.state.x], [1, 1, 11]);
});

test('inputs go on while the client is away, and a resume brings no correction', async (t) => {
  const match = await Match.start(t);
  const { rig, prediction } = match;
  match.playEach(2);
  rig.socket.onclose();
  assert.equal(match.playEach(2), 2);

  rig.redial();
  rig.socket.onopen();
  rig.deliver(WELCOME, afresh(BASE, 1, { schema: SCHEMA }));
  assert.deepEqual(
    match.calls.map(({ number }) => number),
    [1, 2, 3, 4],
  );
  match.tick += 10;
  match.enter(1, { lastCall: 2, x: 2 });
  const more = match.play(0);
  assert.deepEqual([prediction.correction, prediction.state.x], [0, 4 + more]);
});

test('no input is due before the login, outside a space, or after the end', async (t) => {
  const idle = new Prediction(new Client(), 'Controls', RULES);
  idle.update(assert.fail);
  assert.equal(idle.position, undefined);

  const match = await Match.start(t);
  match.rig.deliver(afresh(CELL, 1, { schema: SCHEMA }));
  assert.deepEqual([match.playEach(3), match.prediction.state], [0, undefined]);

  match.enter(1, { x: 5 });
  match.play(0);
  match.client.close();
  assert.deepEqual([match.playEach(3), match.prediction.state.x], [0, 5]);
});

test('an input that the client has no room for is not applied, and a malformed one throws', async (t) => {
  const match = await Match.start(t);
  assert.throws(() => match.play(1, { x: NaN }), { code: 'bad_arguments' });
  for (let count = 0; count < 1000; count++) match.client.send('Buy');
  assert.deepEqual([match.play(1), match.prediction.state.x, match.calls.length], [1, 0, 1000]);
});

test('only a call to the cell part of a space that rewinds has the drawn tick', async (t) => {
  const match = await Match.start(t, { rewinds: true });
  const { client } = match;
  client.send('Controls');
  match.rig.nowMs += TICK_MS;
  match.frame({});
  client.player.positionAt(TICK_MS * 2.3);
  client.send('Controls');
  client.send('Buy');
  match.rewinds = false;
  match.enter(1, {});
  client.send('Controls');
  assert.deepEqual(
    match.calls.map(({ drawnTick }) => drawnTick),
    [100 * 256, Math.round(100.3 * 256), undefined, undefined],
  );
});

test('just after a reset the claim is the first frame, whose poses are drawn', async (t) => {
  const match = await Match.start(t, { rewinds: true });
  match.tick = 1;
  match.enter(1, {});
  match.client.player.positionAt(0);
  match.client.send('Controls');
  assert.equal(match.calls[0].drawnTick, 256);
});

test('the inputs and the drawing of one animation frame have one tick, however long it takes', async (t) => {
  const match = await Match.start(t, { rewinds: true });
  const { rig, client } = match;
  client.player.positionAt(0);
  for (let tick = 1; tick <= 3; tick++) {
    rig.nowMs += TICK_MS;
    match.frame({}, { moves: Uint8Array.of(1, 2) });
  }

  match.play(0.5);
  rig.nowMs += TICK_MS / 4;
  assert.equal(client.player.positionAt(rig.nowMs).x, 1.5);
  client.send('Controls');
  assert.deepEqual(
    match.calls.map(({ drawnTick }) => drawnTick / 256),
    [101.5, 101.5],
  );

  await Promise.resolve();
  assert.equal(client.player.positionAt(rig.nowMs).x, 1.75);
});

test("walls are those of the space's own entity, and without them every tile is open", async (t) => {
  const match = await Match.start(t);
  const open = Walls.of(match.client);
  assert.deepEqual([open.width, open.isWalkable(-5, 9), open.isTransparent(-5, 9)], [0, true, true]);

  const grid = fields([3, Uint8Array.of(0b1001), Uint8Array.of(0b10)]);
  match.frame({}, { enters: [{ shortId: 1, entity: SPACE.entity, kind: 1, pose: {}, edits: grid }] });
  const walls = Walls.of(match.client);
  assert.deepEqual([walls.isWalkable(0, 0), walls.isWalkable(0.5, 1.5), walls.isTransparent(1, 0)], [true, true, true]);
  for (const [x, z] of [[1, 0], [3, 0], [-3, 1], [0, -1], [0, 50]]) assert.equal(walls.isWalkable(x, z), false);

  match.frame({}, { updates: [{ shortId: 1, edits: edits([1, MODIFIED, Uint8Array.of(0b10)]) }] });
  assert.equal(Walls.of(match.client).isWalkable(1, 0), true);
});
