import assert from 'node:assert/strict';
import { test } from 'node:test';
import { decode, encode } from '@msgpack/msgpack';
import { Client, Closed, Refusal } from '../sdk/index.js';
import { BASE, CELL, SCHEMA, SPACE, clientMessage, idBytes, idHex, serverBytes } from './support/wire.js';

/** Lets a test play the gate, also in ways that a real one never would. */
class ScriptedSocket {
  static last;
  sent = [];
  closed = false;

  constructor(url) {
    this.url = url;
    ScriptedSocket.last = this;
  }

  send(bytes) {
    this.sent.push(clientMessage(bytes));
  }

  close() {
    this.closed = true;
  }

  deliver(message) {
    this.onmessage({ data: serverBytes(message).buffer });
  }

  sentOf(type) {
    return this.sent.map((message) => message[type]).filter(Boolean);
  }
}
globalThis.WebSocket = ScriptedSocket;

function dial(t) {
  const clock = { nowMs: 0 };
  t.mock.timers.enable({ apis: ['setInterval'] });
  t.mock.method(performance, 'now', () => clock.nowMs);
  const client = new Client();
  const closes = [];
  client.on('close', ({ code }) => closes.push(code));
  const connected = client.connect('ws://gate.invalid/ws', { name: 'Ann', guestToken: 'old' });
  return { client, closes, connected, clock, socket: ScriptedSocket.last };
}

async function logIn(t) {
  const call = dial(t);
  call.socket.onopen();
  call.socket.deliver({ welcome: { version: 1, guestToken: 'new', entity: idBytes(1) } });
  call.socket.deliver({ frame: { part: BASE, schema: SCHEMA, enters: [{ entity: idBytes(1) }] } });
  await call.connected;
  return { ...call, events: (...events) => call.socket.deliver({ frame: { part: BASE, events } }) };
}

test('a login says hello first, and yields the player and the token', async (t) => {
  const { client, socket } = await logIn(t);
  assert.deepEqual(socket.sent[0], { hello: { version: 1, guestToken: 'old', name: 'Ann' } });
  assert.deepEqual([client.player.id, client.guestToken], [idHex(1), 'new']);
  await assert.rejects(client.connect('ws://gate.invalid/ws'), /connects once/);
});

test("a refused login rejects with the gate's cause", async (t) => {
  const { connected, socket } = dial(t);
  socket.onopen();
  socket.deliver({ close: { code: 'bad_login', reason: 'the name is too long' } });
  await assert.rejects(connected, new Closed('bad_login', 'the name is too long'));
});

test('a socket that never opens is unreachable', async (t) => {
  const { client, connected, socket } = dial(t);
  await assert.rejects(client.call('Buy'), /wait for connect/);
  socket.onerror();
  await assert.rejects(connected, { code: 'unreachable', reason: /gate\.invalid/ });
});

test('calls are numbered for each part, and one that is not sent takes no number', async (t) => {
  const { client, socket } = await logIn(t);
  client.send('Buy', { count: 1 });
  client.call('Attack', { target: idHex(2) });
  await assert.rejects(client.call('Buy', { count: -1 }), { code: 'bad_arguments' });
  assert.throws(() => client.send('Fly'), { code: 'unknown_call' });
  client.send('Buy', { count: 2 });
  assert.deepEqual(
    socket
      .sentOf('call')
      .map(({ part, number, args, wantsReply }) => [part, number, decode(args), Boolean(wantsReply)]),
    [
      [BASE, 1, { count: 1 }, false],
      [CELL, 1, { target: idBytes(2) }, true],
      [BASE, 2, { count: 2 }, false],
    ],
  );
});

test("a reply finds its call by the call's part, not the frame's", async (t) => {
  const { client, events } = await logIn(t);
  const bought = client.call('Buy');
  const attacked = client.call('Attack');
  events(
    { reply: { part: CELL, number: 1, refusal: { code: 'far', reason: 'too far' } } },
    { reply: { part: BASE, number: 1, value: encode(42) } },
  );
  await assert.rejects(attacked, new Refusal('far', 'too far'));
  assert.equal(await bought, 42);
});

test('the refusal of a one-way call is an event', async (t) => {
  const { client, events } = await logIn(t);
  const refusals = [];
  client.on('refusal', (refusal) => refusals.push(refusal));
  client.send('Buy');
  events({ reply: { part: BASE, number: 1, refusal: { code: 'poor', reason: 'no gold' } } });
  assert.deepEqual(refusals, [new Refusal('poor', 'no gold')]);
});

test("a server call reaches its handler until that is removed, and is never taken for the client's events", async (t) => {
  const { client, events, closes } = await logIn(t);
  const targets = [];
  const remove = client.handle('Struck', ({ target }) => targets.push(target));
  const struck = { call: { name: 'Struck', args: encode({ target: idBytes(2) }) } };
  events({ call: { name: 'close' } }, { call: { name: 'constructor' } }, struck);
  remove();
  events(struck);
  assert.deepEqual([targets, closes], [[idHex(2)], []]);
});

test('a listener sees the whole frame, and its error costs no other listener', async (t) => {
  const { client, socket, closes } = await logIn(t);
  const deferred = t.mock.method(globalThis, 'queueMicrotask', () => {});
  const sizes = [];
  client.on('space', () => assert.fail('a bug in the game'));
  client.on('enter', () => sizes.push(client.entities.size));
  const enters = [2, 3].map((byte) => ({ shortId: byte, entity: idBytes(byte), kind: 1 }));
  socket.deliver({ frame: { part: CELL, reset: true, schema: SCHEMA, space: SPACE, enters } });
  deferred.mock.restore();
  assert.deepEqual([sizes, closes], [[3, 3], []]);
  assert.throws(deferred.mock.calls[0].arguments[0], /a bug in the game/);
});

test("a close is told once, with the gate's cause, and fails calls past and future", async (t) => {
  const { client, socket, closes } = await logIn(t);
  const waiting = client.call('Buy');
  socket.deliver({ close: { code: 'replaced', reason: 'logged in elsewhere' } });
  socket.onclose();
  await assert.rejects(waiting, { name: 'Closed', code: 'replaced' });
  await assert.rejects(client.call('Buy'), { name: 'Closed', code: 'replaced' });
  assert.deepEqual(closes, ['replaced']);
});

test('a bad message closes the connection', async (t) => {
  const { socket, closes } = await logIn(t);
  socket.onmessage({ data: Uint8Array.of(0x12, 9).buffer });
  assert.deepEqual([closes, socket.closed], [['bad_message'], true]);
});

test('pings go every 5 s and measure the round trip', async (t) => {
  const { client, socket, clock } = await logIn(t);
  const before = socket.sentOf('ping').length;
  t.mock.timers.tick(5000);
  assert.equal(socket.sentOf('ping').length, before + 1);
  clock.nowMs += 30;
  socket.deliver({ pong: socket.sentOf('ping').at(-1) });
  assert.equal(client.roundTripMs, 30);
});

test('a tab whose timers are held back still pings', async (t) => {
  const { socket, clock, events } = await logIn(t);
  const before = socket.sentOf('ping').length;
  clock.nowMs += 9000;
  events();
  events();
  assert.equal(socket.sentOf('ping').length, before + 1);
});

test('a server that goes silent is given up', async (t) => {
  const { closes } = await logIn(t);
  t.mock.timers.tick(35_000);
  assert.deepEqual(closes, []);
  t.mock.timers.tick(5000);
  assert.deepEqual(closes, ['connection_lost']);
});
