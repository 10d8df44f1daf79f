// How a call ends: its timeout, its outcome, the names of its arguments, and the gate's rate.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setImmediate as settled } from 'node:timers/promises';
import { decode, encode } from '@msgpack/msgpack';
import { FIRST, Rig, WELCOME, afresh, callsOf } from './support/rig.js';
import { AVATAR, BASE, CELL, idBytes } from './support/wire.js';

const CONTROL = { control: { turn: 1, entity: idBytes(5), stamp: FIRST } };

const welcomeAt = (callsPerSecond) => ({ welcome: { ...WELCOME.welcome, callsPerSecond } });
const replying = (...replies) => ({ frame: { part: BASE, events: replies.map((reply) => ({ reply })) } });
const summary = ({ name, code, outcome }) => `${name} ${code} ${outcome}`;

/** Returns a function that tells how the call has ended so far. */
function follow(call) {
  let state = 'pending';
  call.then(
    (value) => (state = `reply ${value}`),
    (error) => (state = summary(error)),
  );
  return () => settled().then(() => state);
}

function refusalsOf(client) {
  const refusals = [];
  client.on('refusal', (refusal) => refusals.push(summary(refusal)));
  return refusals;
}

/** Lets time pass with a gate that is heard from, so that the connection holds. */
function stayConnected(rig, ms) {
  for (let left = ms; left > 0; left -= 1000) {
    rig.pass(Math.min(left, 1000));
    rig.deliver({ pong: {} });
  }
}

/** Sends until the client refuses, and returns how many calls went. `afterEach` may confirm them. */
function sendAll(rig, name, afterEach = () => {}) {
  for (let count = 0; count < 5000; count++) {
    try {
      rig.client.send(name);
    } catch (error) {
      assert.equal(summary(error), 'Refusal too_many_calls not_run');
      return count;
    }
    afterEach();
  }
  return assert.fail('no call was refused');
}

function confirmLast(rig) {
  const { part, number } = rig.socket.sent.findLast(({ call }) => call).call;
  rig.deliver({ frame: { part, lastCall: number } });
}

const sendAllConfirmed = (rig) => sendAll(rig, 'Buy', () => confirmLast(rig));

test('a call that is never answered times out after 30 s, unless its timeout is infinite', async (t) => {
  const rig = await Rig.logIn(t);
  const usual = follow(rig.client.call('Buy'));
  const endless = follow(rig.client.call('Buy', {}, { timeoutMs: Infinity }));
  stayConnected(rig, 29_995);
  assert.equal(await usual(), 'pending');
  rig.pass(5);
  assert.equal(await usual(), 'Refusal timeout unknown');

  stayConnected(rig, 100_000);
  assert.equal(await endless(), 'pending');
  rig.client.close();
  assert.equal(await endless(), 'Closed closed unknown');
});

test('the default timeout does not run while the client is away, and starts afresh at the resume', async (t) => {
  const rig = await Rig.logIn(t);
  const before = follow(rig.client.call('Buy'));
  stayConnected(rig, 20_000);
  rig.reopen();
  const during = follow(rig.client.call('Buy'));
  stayConnected(rig, 40_000);
  rig.deliver(WELCOME);
  stayConnected(rig, 29_995);
  assert.deepEqual([await before(), await during()], ['pending', 'pending']);
  rig.pass(5);
  assert.deepEqual([await before(), await during()], ['Refusal timeout unknown', 'Refusal timeout unknown']);
});

test('an explicit timeout runs on while the client is away and through the resume', async (t) => {
  const rig = await Rig.logIn(t);
  const long = follow(rig.client.call('Buy', {}, { timeoutMs: 5000 }));
  rig.reopen();
  const short = follow(rig.client.call('Buy', {}, { timeoutMs: 1000 }));
  rig.pass(1000);
  // It has not been written, but the resume will send it.
  assert.equal(await short(), 'Refusal timeout unknown');
  rig.deliver(WELCOME);
  assert.equal(callsOf(rig.socket).length, 2);
  rig.pass(4995 - rig.nowMs);
  assert.equal(await long(), 'pending');
  rig.pass(5);
  assert.equal(await long(), 'Refusal timeout unknown');
});

test('a timeout that is not a number is an error, and the call is not sent', async (t) => {
  const rig = await Rig.logIn(t);
  await assert.rejects(rig.client.call('Buy', {}, { timeoutMs: NaN }), RangeError);
  assert.deepEqual(callsOf(rig.socket), []);
});

test('only the last 1,000 calls that timed out are remembered', async (t) => {
  const rig = await Rig.logIn(t);
  const refusals = refusalsOf(rig.client);
  for (let count = 0; count < 1001; count++) {
    follow(rig.client.call('Buy', {}, { timeoutMs: 5 }));
    confirmLast(rig);
    rig.pass(5);
  }
  rig.deliver(replying({ number: 1, refusal: { code: 'forgotten' } }, { number: 2, refusal: { code: 'remembered' } }));
  assert.deepEqual(refusals, ['Refusal forgotten unknown']);
});

test("a handover cancels a call's timeout, which leaves the next call with that number alone", async (t) => {
  const rig = await Rig.logIn(t);
  follow(rig.client.call('Attack', {}, { timeoutMs: 100 }));
  rig.deliver(CONTROL, afresh(CELL, 5));
  const next = follow(rig.client.call('Attack'));
  rig.pass(100);
  rig.deliver({ frame: { part: CELL, events: [{ reply: { number: 1, value: encode(7) } }] } });
  assert.equal(await next(), 'reply 7');
});

for (const [wire, outcome] of [
  [undefined, 'unknown'],
  [1, 'ran'],
  [2, 'not_run'],
  [3, 'unknown'],
]) {
  test(`the server's outcome ${wire} is ${outcome}, for a call and for a send`, async (t) => {
    const rig = await Rig.logIn(t);
    const refusals = refusalsOf(rig.client);
    const call = follow(rig.client.call('Buy'));
    rig.client.send('Buy');
    const refusal = { code: 'no', outcome: wire };
    rig.deliver(replying({ number: 1, refusal }, { number: 2, refusal }));
    assert.deepEqual([await call(), ...refusals], [`Refusal no ${outcome}`, `Refusal no ${outcome}`]);
  });
}

test('a call that the SDK refuses has not run', async (t) => {
  const rig = await Rig.logIn(t);
  assert.equal(await follow(rig.client.call('Fly'))(), 'Refusal unknown_call not_run');
  assert.equal(await follow(rig.client.call('Buy', { count: -1 }))(), 'Refusal bad_arguments not_run');
  rig.deliver(CONTROL);
  assert.equal(await follow(rig.client.call('Attack'))(), 'Refusal not_in_control not_run');
  rig.client.close();
  assert.equal(await follow(rig.client.call('Buy'))(), 'Closed closed not_run');
  assert.throws(() => rig.client.send('Buy'), { name: 'Closed', outcome: 'not_run' });
});

test('at a close, a call has not run only if no socket ever had it', async (t) => {
  const rig = await Rig.logIn(t);
  const written = follow(rig.client.call('Buy'));
  rig.reopen();
  const writtenAtResume = follow(rig.client.call('Buy'));
  rig.deliver(WELCOME);
  rig.reopen();
  const kept = follow(rig.client.call('Buy'));
  rig.deliver({ close: { code: 'expired' } });
  assert.deepEqual(
    [await written(), await writtenAtResume(), await kept()],
    ['Closed expired unknown', 'Closed expired unknown', 'Closed expired not_run'],
  );
});

test('a handover leaves a call unknown, and reports each send that it may have dropped', async (t) => {
  const rig = await Rig.logIn(t);
  const refusals = refusalsOf(rig.client);
  rig.client.send('Attack');
  confirmLast(rig);
  rig.client.send('Attack');
  rig.client.send('Buy');
  const call = follow(rig.client.call('Attack'));
  rig.deliver(CONTROL);
  assert.equal(await call(), 'Refusal not_in_control unknown');
  assert.deepEqual(refusals, ['Refusal not_in_control unknown']);
});

test("a call's refusal is not taken for a send's when a listener closes the client in that frame", async (t) => {
  const rig = await Rig.logIn(t);
  const refusals = refusalsOf(rig.client);
  const call = follow(rig.client.call('Buy'));
  rig.client.handle('Bye', () => rig.client.close());
  const events = [{ call: { name: 'Bye' } }, { reply: { number: 1, refusal: { code: 'no' } } }];
  rig.deliver({ frame: { part: BASE, events } });
  assert.deepEqual([await call(), refusals], ['Closed closed unknown', []]);
});

test('a refused send is a warning only while nothing listens for it', async (t) => {
  const rig = await Rig.logIn(t);
  const warn = t.mock.method(console, 'warn', () => {});
  for (const number of [1, 2]) {
    rig.client.send('Buy');
    rig.deliver(replying({ number, refusal: { code: 'poor', reason: 'no gold' } }));
    refusalsOf(rig.client);
  }
  assert.equal(warn.mock.callCount(), 1);
  assert.match(warn.mock.calls[0].arguments[0], /poor: no gold/);
});

test('an untyped client refuses a misspelt argument', async (t) => {
  const rig = await Rig.logIn(t);
  const reason = 'args.cuont does not exist: args has count';
  await assert.rejects(rig.client.call('Buy', { cuont: 5 }), { code: 'bad_arguments', outcome: 'not_run', reason });
  assert.deepEqual(callsOf(rig.socket), []);
});

test('a client with generated types leaves out an argument that the server lacks', async (t) => {
  const rig = await Rig.logIn(t, {}, { game: { game: 'shop' } });
  rig.client.send('Buy', { count: 5, wrapped: true });
  assert.deepEqual(decode(rig.socket.sentOf('call')[0].args), { count: 5 });
});

for (const [callsPerSecond, allowed] of [
  [51, 50],
  [1001, 1000],
  [0, 198],
]) {
  test(`at a rate of ${callsPerSecond}, a burst has 1,900 calls and the next second ${allowed}`, async (t) => {
    const rig = new Rig(t);
    rig.deliver(welcomeAt(callsPerSecond), afresh(BASE, 1));
    assert.equal(sendAllConfirmed(rig), 1900);
    rig.pass(1000);
    assert.equal(sendAllConfirmed(rig), allowed);
    assert.deepEqual(rig.told, []);
  });
}

test('calls that the network holds back are charged when they are confirmed', async (t) => {
  const rig = await Rig.logIn(t);
  assert.equal(sendAll(rig, 'Buy'), 1000);
  stayConnected(rig, 6000);
  confirmLast(rig);
  // For all that the client knows, the gate has only just counted the first thousand.
  assert.equal(sendAll(rig, 'Buy'), 900);
});

test('calls that a handover abandons are charged too', async (t) => {
  const rig = await Rig.logIn(t);
  refusalsOf(rig.client);
  assert.equal(sendAll(rig, 'Attack'), 1000);
  rig.deliver(CONTROL, afresh(AVATAR, 5));
  assert.equal(sendAll(rig, 'Buy'), 900);
});

test("a resume starts the bucket afresh, at the new gate's rate, and counts the calls that go again", async (t) => {
  const rig = await Rig.logIn(t);
  assert.equal(sendAll(rig, 'Buy'), 1000);
  confirmLast(rig);
  assert.equal(sendAll(rig, 'Buy'), 900);
  rig.reopen();
  rig.deliver(welcomeAt(11));
  assert.equal(sendAllConfirmed(rig), 1000);
  rig.pass(1000);
  assert.equal(sendAllConfirmed(rig), 10);
});
