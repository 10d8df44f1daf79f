import assert from 'node:assert/strict';
import { test } from 'node:test';
import { decode, encode } from '@msgpack/msgpack';
import { Client, Closed, Refusal } from '../sdk/index.js';
import { AVATAR, BASE, CELL, SCHEMA, SPACE, idBytes, idHex, idValue, record } from './support/wire.js';
import { ScriptedSocket } from './support/socket.js';

globalThis.WebSocket = ScriptedSocket;

function dial(t) {
  const clock = { nowMs: 0 };
  t.mock.timers.enable({ apis: ['setInterval', 'setTimeout'] });
  t.mock.method(performance, 'now', () => clock.nowMs);
  const client = new Client();
  const closes = [];
  client.on('close', ({ code }) => closes.push(code));
  const connected = client.connect('ws://gate.invalid/ws', { name: 'Ann', guestToken: 'old' });
  return { client, closes, connected, clock, socket: ScriptedSocket.last };
}

/** The entity that logs in is a Hero, unless another index into the schema's kinds is given. */
async function logIn(t, kind = 0) {
  const call = dial(t);
  call.socket.onopen();
  call.socket.deliver({ welcome: { version: 1, guestToken: 'new', entity: idBytes(1) } });
  call.socket.deliver({ frame: { part: BASE, schema: SCHEMA, enters: [{ entity: idBytes(1), kind }] } });
  await call.connected;
  return { ...call, events: (...events) => call.socket.deliver({ frame: { part: BASE, events } }) };
}

const ACCOUNT = 2;

function showHero(socket, part, byte) {
  const enters = [{ entity: idBytes(byte) }];
  socket.deliver({ frame: { part, reset: true, schema: SCHEMA, space: part === CELL ? SPACE : undefined, enters } });
}

test('a login says hello first, and yields the player and the token', async (t) => {
  const { client, socket } = await logIn(t);
  assert.deepEqual(socket.sent[0], { hello: { version: 1, capabilities: 3, guestToken: 'old', name: 'Ann' } });
  assert.deepEqual([client.player.id, client.guestToken], [idHex(1), 'new']);
  assert.equal(client.account, client.player);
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
      [CELL, 1, { target: idValue(2) }, true],
      [BASE, 2, { count: 2 }, false],
    ],
  );
});

test("a reply finds its call by the frame's part and its number, in any order", async (t) => {
  const { client, socket, events } = await logIn(t);
  const [first, second, attacked] = ['Buy', 'Buy', 'Attack'].map((name) => client.call(name));
  events({ reply: { number: 2, value: encode('second') } });
  socket.deliver({
    frame: { part: CELL, events: [{ reply: { number: 1, refusal: { code: 'far', reason: 'far' } } }] },
  });
  events({ reply: { number: 1, value: encode('first') } });
  await assert.rejects(attacked, new Refusal('far', 'far'));
  assert.deepEqual([await first, await second], ['first', 'second']);
});

test("a reply has its call's shape", async (t) => {
  const { client, events } = await logIn(t, ACCOUNT);
  const reply = client.call('Play');
  events({ reply: { number: 1, value: encode({}) } });
  assert.deepEqual(await reply, new Map());
});

test("a refusal brings the game's own type and value", async (t) => {
  const { client, events } = await logIn(t);
  const bought = client.call('Buy');
  const refusal = { code: 'poor', reason: 'no gold', cause: 'ShopError', detail: encode({ Poor: { short: 3 } }) };
  events({ reply: { number: 1, refusal } });
  await assert.rejects(bought, { ...refusal, detail: record({ Poor: record({ short: 3 }) }) });
});

test('a call times out when it asks to, and its late answer is dropped', async (t) => {
  const { client, events } = await logIn(t);
  const refusals = [];
  client.on('refusal', (refusal) => refusals.push(refusal));
  const hasty = client.call('Buy', {}, { timeoutMs: 100 });
  const patient = [undefined, 101, 2 ** 31].map((timeoutMs) => client.call('Buy', {}, { timeoutMs }));
  t.mock.timers.tick(100);
  await assert.rejects(hasty, { name: 'Refusal', code: 'timeout' });
  events(
    { reply: { number: 1, refusal: { code: 'late' } } },
    ...[2, 3, 4].map((number) => ({ reply: { number, value: encode(number) } })),
  );
  assert.deepEqual([await Promise.all(patient), refusals], [[2, 3, 4], []]);
});

test("each handover numbers the avatar's and the cell's calls from 1, and the account's go on", async (t) => {
  const { client, socket } = await logIn(t, ACCOUNT);
  client.send('Play');
  for (const turn of [1, 2]) {
    socket.deliver({ control: { turn, entity: idBytes(4 + turn) } });
    showHero(socket, AVATAR, 4 + turn);
    for (const name of ['Buy', 'Attack', 'Play']) client.send(name);
  }
  assert.deepEqual(
    socket.sentOf('call').map(({ turn = 0, part, number }) => [turn, part, number]),
    [
      [0, BASE, 1],
      [1, AVATAR, 1],
      [1, CELL, 1],
      [1, BASE, 2],
      [2, AVATAR, 1],
      [2, CELL, 1],
      [2, BASE, 3],
    ],
  );
  assert.throws(() => client.send('Wave'), { code: 'unknown_call' });
});

test("a handover refuses the avatar's and the cell's unanswered calls, and no others", async (t) => {
  const { client, socket, events } = await logIn(t, ACCOUNT);
  socket.deliver({ control: { turn: 1, entity: idBytes(5) } });
  await assert.rejects(client.call('Buy'), { code: 'not_in_control' });
  showHero(socket, CELL, 5);
  const [bought, attacked, played] = ['Buy', 'Attack', 'Play'].map((name) => client.call(name));
  socket.deliver({ control: { turn: 2, entity: idBytes(1) } });
  events({ reply: { number: 1 } });
  for (const call of [bought, attacked]) await assert.rejects(call, { name: 'Refusal', code: 'not_in_control' });
  assert.equal(await played, null);
  assert.equal(client.player, client.account);
  assert.throws(() => client.send('Buy'), { code: 'unknown_call' });
});

test('the refusal of a one-way call is an event', async (t) => {
  const { client, events } = await logIn(t);
  const refusals = [];
  client.on('refusal', (refusal) => refusals.push(refusal));
  client.send('Buy');
  events({ reply: { number: 1, refusal: { code: 'poor', reason: 'no gold' } } });
  assert.deepEqual(refusals, [new Refusal('poor', 'no gold')]);
});

test("a server call reaches its handler until that is removed, and is never taken for the client's events", async (t) => {
  const { client, events, closes } = await logIn(t);
  const targets = [];
  const remove = client.handle('Struck', ({ target }) => targets.push(target));
  const struck = { call: { name: 'Struck', args: encode({ target: idValue(2) }) } };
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
  assert.deepEqual([sizes, closes], [[2, 2], []]);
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

test('close() logs out, once, and only on an open socket', async (t) => {
  const { client, socket, closes } = await logIn(t);
  client.close();
  client.close();
  assert.deepEqual([socket.sentOf('logout'), socket.closed, closes], [[{}], true, ['closed']]);

  const early = new Client();
  const connected = early.connect('ws://gate.invalid/ws');
  early.close();
  await assert.rejects(connected, { code: 'closed' });
  assert.deepEqual(ScriptedSocket.last.sent, []);
});

test('a bad message closes the connection', async (t) => {
  const { socket, closes } = await logIn(t);
  socket.onmessage({ data: Uint8Array.of(0x12, 9).buffer });
  assert.deepEqual([closes, socket.closed], [['bad_message'], true]);
});

test('pings go each second and measure the round trip', async (t) => {
  const { client, socket, clock } = await logIn(t);
  const before = socket.sentOf('ping').length;
  t.mock.timers.tick(1000);
  assert.equal(socket.sentOf('ping').length, before + 1);
  const slow = socket.sentOf('ping').at(-1);
  clock.nowMs += 1000;
  t.mock.timers.tick(1000);
  clock.nowMs += 30;
  socket.deliver({ pong: slow });
  assert.equal(client.roundTripMs, 1030);
});

test('a tab whose timers are held back still pings', async (t) => {
  const { socket, clock, events } = await logIn(t);
  const before = socket.sentOf('ping').length;
  clock.nowMs += 9000;
  events();
  events();
  assert.equal(socket.sentOf('ping').length, before + 1);
});

test('a server that goes silent is given up, if it gave no token to resume with', async (t) => {
  const { closes, clock } = await logIn(t);
  clock.nowMs += 7000;
  t.mock.timers.tick(7000);
  assert.deepEqual(closes, []);
  clock.nowMs += 1000;
  t.mock.timers.tick(1000);
  assert.deepEqual(closes, ['connection_lost']);
});
