import assert from 'node:assert/strict';
import { test } from 'node:test';
import { decodeServerMessage, encodeCall, encodeHello, encodeLogout, encodePing } from '../sdk/messages.js';
import { decodeMoves } from '../sdk/moves.js';
import { CELL, SCHEMA, SPACE, WATCHED, clientMessage, idBytes, serverBytes } from './support/wire.js';

test("the client's messages are those of client.proto", () => {
  const login = { guestToken: 'ab', idToken: 'a.b.c', name: 'Żółw' };
  assert.deepEqual(clientMessage(encodeHello(login)), { hello: { version: 1, capabilities: 2, ...login } });
  const resume = { token: idBytes(9), attempt: 2, control: { turn: 3, entity: idBytes(5), stamp: 2 ** 53 - 1 } };
  assert.deepEqual(clientMessage(encodeHello({ ...login, canResume: true, resume })), {
    hello: { version: 1, capabilities: 3, ...login, resume },
  });
  const receipt = { acks: [1, 2].map((byte) => ({ part: WATCHED, entity: idBytes(byte), event: 19e14 + 1 })), turn: 3 };
  assert.deepEqual(clientMessage(encodePing(300, receipt, true)), { ping: { nonce: 300, welcomed: true, ...receipt } });
  assert.deepEqual(clientMessage(encodeLogout()), { logout: {} });
  const args = new Uint8Array(200).fill(7);
  const call = { part: CELL, number: 2 ** 40 + 1, name: 'Go', args, wantsReply: true, turn: 3 };
  assert.deepEqual(clientMessage(encodeCall(call)), { call });
});

test('a frame of client.proto decodes whole', () => {
  const refusal = { code: 'no', reason: 'because', cause: 'No', detail: Uint8Array.of(1), outcome: 2 };
  const frame = {
    part: CELL,
    tick: 2 ** 45 + 3,
    lastCall: 9,
    reset: true,
    space: { ...SPACE, rewinds: true },
    leaves: [1, 300, 2 ** 32 - 1],
    enters: [
      {
        shortId: 0,
        entity: idBytes(1),
        kind: 1,
        pose: { x: -(2 ** 31), y: 0, z: 2 ** 31 - 1, facing: 255 },
        edits: Uint8Array.of(0x80),
      },
    ],
    moves: Uint8Array.of(8, 1),
    updates: [{ shortId: 4, edits: Uint8Array.of(0x80) }],
    events: [
      { reply: { number: 1, value: Uint8Array.of(0xc0) } },
      { reply: { number: 2, refusal } },
      { call: { name: 'Fell', args: Uint8Array.of(0x80) } },
    ],
    entity: idBytes(2),
    firstEvent: 2 ** 53 - 1,
    upgraded: true,
    inputAck: { lastCall: 8, spare: 2, x: Math.fround(0.1), y: -2, z: 3.5 },
  };
  assert.deepEqual(decodeServerMessage(serverBytes({ frame })), { frame });
});

test('a schema keeps its nested shapes', () => {
  const [hero] = decodeServerMessage(serverBytes({ frame: { schema: SCHEMA } })).frame.schema.kinds;
  assert.deepEqual(hero.fields, SCHEMA.kinds[0].fields);
  assert.deepEqual(hero.calls[0].args.members, [{ name: 'target', shape: { type: 'entity', name: '', members: [] } }]);
});

test('fields from a newer protocol are skipped', () => {
  const unknown = [0x78, 0x81, 0x01, 0x79, ...Array(8).fill(1), 0x7a, 2, 1, 1, 0x7d, 1, 1, 1, 1];
  const bytes = Uint8Array.from([...unknown, ...serverBytes({ pong: { nonce: 5 } })]);
  assert.deepEqual(decodeServerMessage(bytes), { pong: { nonce: 5, serverMicros: 0 } });
});

test('a repeated number may come unpacked', () => {
  assert.deepEqual(decodeServerMessage(Uint8Array.of(0x12, 4, 0x38, 5, 0x38, 6)).frame.leaves, [5, 6]);
});

test('bad bytes are refused', () => {
  const whole = serverBytes({ close: { code: 'timeout', reason: 'too quiet' } });
  for (let length = 1; length < whole.length; length++) {
    assert.throws(() => decodeServerMessage(whole.subarray(0, length)), /cut short/);
  }
  assert.throws(() => decodeServerMessage(new Uint8Array(11).fill(0x80)), /longer than 10/);
  assert.throws(() => decodeServerMessage(Uint8Array.of(0x10, 1)), /frame has wire type 0/);
});

test('the example of movement in docs/protocol.md', () => {
  assert.deepEqual(
    [...decodeMoves(Uint8Array.of(0x05, 0x08, 0x03, 0x28, 0x40))],
    [
      { shortId: 0, dx: 4, dy: 0, dz: -2, facing: undefined },
      { shortId: 3, dx: 0, dy: 0, dz: 0, facing: 64 },
    ],
  );
});
