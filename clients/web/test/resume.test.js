import assert from 'node:assert/strict';
import { test } from 'node:test';
import { encode } from '@msgpack/msgpack';
import { FIRST, Rig, WELCOME, afresh, callsOf } from './support/rig.js';
import { AVATAR, BASE, CELL, WATCHED, idBytes, idHex, kind, shape } from './support/wire.js';

const said = (...texts) => texts.map((text) => ({ call: { name: 'Said', args: encode({ text }) } }));

test('a resume gives back its own token and the last control, and its attempts count over the session', async (t) => {
  const rig = await Rig.logIn(t);
  const resume = { token: idBytes(9), attempt: 1 };
  assert.deepEqual(rig.reopen(), { version: 1, capabilities: 3, name: 'Ann', resume });
  assert.deepEqual([rig.reopen().resume.attempt, rig.client.connected], [2, false]);
  const control = { turn: 1, entity: idBytes(5), stamp: FIRST };
  rig.deliver(WELCOME, { control }, afresh(AVATAR, 5));
  assert.deepEqual([rig.told, rig.client.connected], [['interrupt connection_lost', 'resume'], true]);

  const { player } = rig.client;
  assert.deepEqual(rig.reopen().resume, { ...resume, attempt: 3, control });
  rig.deliver(WELCOME, afresh(BASE, 1), afresh(AVATAR, 5));
  assert.equal(rig.client.player, player);
});

test('a resume needs no JWT, keeps the guest token, and pings as soon as it is welcomed', async (t) => {
  const rig = await Rig.logIn(t, { idToken: 'a.b.c' });
  const welcomed = () => rig.socket.sentOf('ping').map((ping) => Boolean(ping.welcomed));
  assert.deepEqual([rig.socket.sent[0].hello.idToken, welcomed()], ['a.b.c', [true]]);
  assert.equal(rig.reopen().idToken, undefined);
  rig.pass(1000);
  rig.deliver({ welcome: { ...WELCOME.welcome, guestToken: '' } });
  assert.deepEqual([welcomed(), rig.client.guestToken], [[false, true], 'new']);
});

test("server time comes from the welcome, then from pongs, and runs on by the client's clock", async (t) => {
  const rig = new Rig(t);
  assert.equal(rig.client.serverTimeMs, undefined);
  rig.pass(100);
  rig.deliver({ welcome: { ...WELCOME.welcome, serverMicros: 5_000_000 } });
  rig.pass(40);
  assert.equal(rig.client.serverTimeMs, 5040);
  rig.deliver({ pong: { nonce: rig.socket.sentOf('ping')[0].nonce, serverMicros: 5_030_000 } });
  rig.pass(10);
  assert.equal(rig.client.serverTimeMs, 5060);
});

test('unconfirmed calls go again after the welcome and before new ones, and their promises hold', async (t) => {
  const rig = await Rig.logIn(t);
  const { client } = rig;
  const replies = [client.call('Buy'), client.call('Buy')];
  client.send('Attack');
  rig.deliver({ frame: { part: BASE, lastCall: 1 } }, { frame: { part: BASE, lastCall: 0 } });
  rig.reopen();
  replies.push(client.call('Buy'));
  assert.deepEqual(callsOf(rig.socket), []);

  client.on('resume', () => client.send('Attack'));
  rig.deliver(WELCOME);
  assert.deepEqual(callsOf(rig.socket), [
    [BASE, 2],
    [BASE, 3],
    [CELL, 1],
    [CELL, 2],
  ]);
  const events = [1, 2, 3].map((number) => ({ reply: { number, value: encode(number) } }));
  rig.deliver(afresh(BASE, 1, { lastCall: 3, events }));
  assert.deepEqual(await Promise.all(replies), [1, 2, 3]);
});

test('events that come again are skipped, and pings acknowledge the last', async (t) => {
  const rig = await Rig.logIn(t);
  assert.deepEqual(rig.acks(), [0]);
  rig.deliver({ frame: { part: BASE, events: said('a', 'b') } }, { frame: { part: BASE, events: said('c') } });
  rig.reopen();
  rig.deliver(WELCOME, afresh(BASE, 1, { firstEvent: FIRST + 1, events: said('b') }));
  assert.deepEqual(rig.acks(), [0, [BASE, undefined, 2]]);
  rig.deliver({ frame: { part: BASE, events: said('c', 'd') } });
  rig.deliver(afresh(BASE, 1, { firstEvent: FIRST + 5000, events: said('after a crash') }));
  assert.deepEqual(rig.heard, ['a', 'b', 'c', 'd', 'after a crash']);
  assert.deepEqual(rig.acks(), [0, [BASE, undefined, 5000]]);
});

test("a handover clears the cell's event numbers and unconfirmed calls, and not the account's", async (t) => {
  const rig = await Rig.logIn(t);
  rig.deliver({ frame: { part: BASE, events: said('base') } }, afresh(CELL, 1, { events: said('old') }));
  for (const name of ['Buy', 'Attack']) rig.client.send(name);
  rig.deliver({ control: { turn: 1, entity: idBytes(5), stamp: FIRST } });
  assert.deepEqual(rig.acks(), [1, [BASE, undefined, 0]]);
  rig.reopen();
  rig.deliver(WELCOME, afresh(CELL, 5, { events: said('new') }));
  assert.deepEqual([rig.heard, callsOf(rig.socket)], [['base', 'old', 'new'], [[BASE, 1]]]);
});

test('a resume ends every watch, and one that comes back goes on with its event numbers', async (t) => {
  const rig = await Rig.logIn(t);
  rig.deliver(afresh(WATCHED, 7, { events: said('a') }), afresh(WATCHED, 8, { events: said('b') }));
  const watches = [];
  for (const event of ['watch', 'unwatch']) rig.client.on(event, ({ id }) => watches.push(`${event} ${id[1]}`));
  rig.reopen();
  assert.equal(rig.client.watched.size, 2);
  rig.deliver(WELCOME, afresh(WATCHED, 7, { events: said('a', 'c') }));
  assert.deepEqual([watches, [...rig.client.watched.keys()]], [['unwatch 7', 'unwatch 8', 'watch 7'], [idHex(7)]]);
  assert.deepEqual(rig.acks(), [0, [WATCHED, 7, 1]]);

  rig.deliver({ frame: { part: WATCHED, entity: idBytes(7), leaves: [0], events: said('last') } });
  rig.deliver(afresh(WATCHED, 7, { events: said('another watch') }));
  assert.deepEqual(rig.heard, ['a', 'b', 'c', 'last', 'another watch']);
});

test('the 1,001st unconfirmed call is refused, and takes no number', async (t) => {
  const rig = await Rig.logIn(t);
  rig.reopen();
  for (let count = 0; count < 1000; count++) rig.client.send(count % 2 ? 'Buy' : 'Attack');
  await assert.rejects(rig.client.call('Buy'), { name: 'Refusal', code: 'too_many_calls' });
  rig.deliver(WELCOME, afresh(BASE, 1, { lastCall: 1 }));
  rig.client.send('Buy');
  assert.deepEqual(callsOf(rig.socket).slice(1000), [[BASE, 501]]);
});

test('unconfirmed calls stay under the bytes that a gate takes', async (t) => {
  const rig = await Rig.logIn(t);
  const calls = [{ name: 'Write', part: BASE, args: shape('struct', { text: 'string' }) }];
  rig.deliver(afresh(BASE, 1, { schema: { kinds: [kind('Hero', {}, calls)] } }));
  const write = () => rig.client.send('Write', { text: 'x'.repeat(60_000) });
  for (let count = 0; count < 14; count++) write();
  assert.throws(write, { code: 'too_many_calls' });
});

for (const code of ['shutting_down', 'unavailable', 'timeout']) {
  test(`it resumes after ${code}`, async (t) => {
    const rig = await Rig.logIn(t);
    rig.deliver({ close: { code } });
    rig.reopen();
    rig.deliver(WELCOME);
    assert.deepEqual(rig.told, [`interrupt ${code}`, 'resume']);
  });
}

for (const code of ['replaced', 'expired', 'kicked', 'too_slow', 'a_newer_code']) {
  test(`${code} ends the attempts, and fails the calls that waited`, async (t) => {
    const rig = await Rig.logIn(t);
    const waiting = rig.client.call('Buy');
    rig.reopen();
    rig.deliver({ close: { code } });
    await assert.rejects(waiting, { name: 'Closed', code });
    rig.assertNoAttempt();
    assert.deepEqual(rig.told, ['interrupt connection_lost', `close ${code}`]);
  });
}

for (const [options, windowMs] of [
  [{}, 60_000],
  [{ resumeForMs: 5000 }, 5000],
]) {
  test(`attempts slow down to one a second, and end after ${windowMs} ms`, async (t) => {
    t.mock.method(Math, 'random', () => 0.4);
    const rig = await Rig.logIn(t, options);
    const delays = [];
    for (rig.socket.onclose(); rig.told.length === 1 && delays.length < 100; rig.socket.onerror()) {
      delays.push(rig.redial());
    }
    assert.deepEqual(delays.slice(0, 7), [40, 80, 160, 320, 640, 800, 800]);
    assert.ok(rig.nowMs >= windowMs && rig.nowMs < windowMs + 1000, `it ended at ${rig.nowMs} ms`);
    assert.deepEqual(rig.told, ['interrupt connection_lost', 'close unreachable']);
    rig.assertNoAttempt();
  });
}

test('with a window of 0 it neither asks to resume nor tries', async (t) => {
  const rig = await Rig.logIn(t, { resumeForMs: 0 });
  rig.socket.onclose();
  rig.assertNoAttempt();
  assert.deepEqual([rig.socket.sent[0].hello.capabilities, rig.told], [2, ['close connection_lost']]);
});

test('close() while away ends the attempts', async (t) => {
  const rig = await Rig.logIn(t);
  rig.client.on('interrupt', () => rig.client.close());
  rig.socket.onclose();
  rig.assertNoAttempt();
  assert.deepEqual([rig.told, rig.socket.sentOf('logout')], [['interrupt connection_lost', 'close closed'], []]);
});

test('8 s of silence ends a connection, or an attempt, and what that says later is ignored', async (t) => {
  const rig = await Rig.logIn(t);
  const silent = rig.socket;
  rig.pass(7995);
  assert.deepEqual(rig.told, []);
  rig.pass(5);
  rig.redial();
  const hanging = rig.socket;
  hanging.onopen();
  rig.pass(8000);
  rig.redial();
  silent.deliver({ frame: { part: BASE, events: said('late') } });
  silent.onclose();
  assert.deepEqual([silent.closed, hanging.closed, rig.socket.closed], [true, true, false]);
  assert.deepEqual([rig.told, rig.heard], [['interrupt connection_lost'], []]);
});

test('a login abandons sockets that hang, one at a time, and says hello on the one that opens', async (t) => {
  const rig = new Rig(t, {}, { opens: false });
  for (const limitMs of [1000, 1000, 2000]) {
    const hanging = rig.socket;
    assert.equal(rig.redial(), limitMs);
    hanging.onerror();
    assert.deepEqual([hanging.closed, hanging.sent], [true, []]);
  }
  rig.socket.onopen();
  rig.deliver(WELCOME, afresh(BASE, 1));
  await rig.connected;
  assert.deepEqual([rig.socket.sentOf('hello').length, rig.told], [1, []]);
});

test('each resume gets past sockets that hang within seconds', async (t) => {
  const rig = await Rig.logIn(t);
  for (let outage = 0; outage < 3; outage++) {
    rig.pass(8000);
    rig.redial();
    assert.deepEqual([rig.redial(), rig.redial(), rig.redial(), rig.redial()], [1000, 1000, 2000, 1000]);
    rig.socket.onopen();
    rig.deliver(WELCOME);
    assert.deepEqual(rig.told.splice(0), ['interrupt connection_lost', 'resume']);
  }
});

test('a link that takes 7 s to open a socket still logs in', async (t) => {
  const rig = new Rig(t, {}, { opens: false });
  for (let socket; socket !== rig.socket; ) {
    socket = rig.socket;
    for (let ms = 0; ms < 7000 && !socket.closed; ms += 5) rig.pass(5);
  }
  rig.socket.onopen();
  rig.pass(3000);
  rig.deliver(WELCOME, afresh(BASE, 1));
  await rig.connected;
});

test('a login whose sockets all hang is unreachable after 22 s', async (t) => {
  const rig = new Rig(t, {}, { opens: false });
  rig.pass(21_995);
  assert.deepEqual(rig.told, []);
  rig.pass(5);
  await assert.rejects(rig.connected, { code: 'unreachable' });
  rig.assertNoAttempt();
});

test('a resume whose sockets all hang goes on for its window, and then ends', async (t) => {
  const rig = await Rig.logIn(t);
  rig.socket.onclose();
  rig.pass(59_995);
  assert.deepEqual(rig.told, ['interrupt connection_lost']);
  rig.pass(8000);
  assert.deepEqual(rig.told, ['interrupt connection_lost', 'close unreachable']);
  rig.assertNoAttempt();
});

test("a tab whose timer runs once a minute does not take that for the gate's silence, yet notices one", async (t) => {
  const rig = await Rig.logIn(t);
  const minute = () => {
    rig.nowMs += 60_000;
    rig.timers.tick(1000);
  };
  for (let count = 0; count < 10; count++) {
    minute();
    rig.deliver({ pong: rig.socket.sentOf('ping').at(-1) });
  }
  assert.deepEqual(rig.told, []);
  for (let count = 0; count < 4; count++) minute();
  assert.deepEqual(rig.told, ['interrupt connection_lost']);
});

test('a queued login tells its position, sends only pings, and may wait long', async (t) => {
  const rig = new Rig(t);
  const positions = [];
  rig.client.on('queued', (position) => positions.push(position));
  const countdown = Array.from({ length: 20 }, (_, index) => 20 - index);
  for (const position of countdown) {
    rig.deliver({ queued: { position } });
    rig.pass(1000);
  }
  rig.deliver(WELCOME, afresh(BASE, 1));
  await rig.connected;
  assert.deepEqual([positions, rig.told], [countdown, []]);
  assert.deepEqual([...new Set(rig.socket.sent.flatMap(Object.keys))], ['hello', 'ping']);
});

test('a login that breaks before its welcome has nothing to resume', async (t) => {
  const rig = new Rig(t);
  rig.deliver({ queued: { position: 1 } }, { close: { code: 'shutting_down' } });
  await assert.rejects(rig.connected, { code: 'shutting_down' });
  rig.assertNoAttempt();
});

test("a frame before a resume's welcome breaks the protocol", async (t) => {
  const rig = await Rig.logIn(t);
  rig.reopen();
  rig.deliver(afresh(BASE, 1));
  assert.equal(rig.told.at(-1), 'close bad_message');
});
