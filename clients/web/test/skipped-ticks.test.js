import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Timeline } from '../sdk/timeline.js';
import { Rig, WELCOME, afresh } from './support/rig.js';
import { BASE, CELL, SPACE, idBytes } from './support/wire.js';

const RESUME = 1;
const SKIP_TICKS = 2;
const TICK_MS = 50;

/**
 * A client whose player is at the origin at tick 100. Tick `t` is due at `t * TICK_MS`.
 * @param {import('node:test').TestContext} t
 * @param {number} capabilities Of the `Welcome`.
 */
async function inSpace(t, capabilities) {
  const rig = new Rig(t);

  /** @param {number} capabilities */
  function welcome(capabilities) {
    const resumeToken = capabilities & RESUME ? idBytes(9) : undefined;
    const enters = [{ entity: idBytes(1), pose: {} }];
    rig.nowMs = Math.max(rig.nowMs, 100 * TICK_MS);
    rig.deliver({ welcome: { ...WELCOME.welcome, capabilities, resumeToken } }, afresh(BASE, 1));
    rig.deliver(afresh(CELL, 1, { tick: 100, space: { ...SPACE, precision: 1 }, enters }));
  }

  /** @param {number} tick @param {number} [dx] Under 64. Without it, the frame has no entry for the player. */
  function frame(tick, dx) {
    rig.nowMs = Math.max(rig.nowMs, tick * TICK_MS);
    rig.deliver({ frame: { part: CELL, tick, moves: dx ? Uint8Array.of(1, dx * 2) : undefined } });
  }

  /** Where the player is drawn when each of the ticks is due, each in a synchronous run of its own. */
  async function drawnAt(...ticks) {
    const xs = [];
    for (const tick of ticks) {
      xs.push(rig.client.player.positionAt(tick * TICK_MS).x);
      await Promise.resolve();
    }
    return xs;
  }

  welcome(capabilities);
  await rig.connected;
  return { rig, welcome, frame, drawnAt };
}

for (const [capabilities, tick, told] of [
  [SKIP_TICKS, 101, []],
  [SKIP_TICKS, 5000, []],
  [SKIP_TICKS, 100, ['close bad_message']],
  [SKIP_TICKS, 99, ['close bad_message']],
  [RESUME, 101, []],
  [RESUME, 102, ['close bad_message']],
]) {
  test(`with capabilities ${capabilities}, tick ${tick} ${told.length ? 'cannot' : 'can'} follow 100`, async (t) => {
    const { rig, frame } = await inSpace(t, capabilities);
    frame(tick);
    assert.deepEqual(rig.told, told);
  });
}

test('each welcome says afresh whether ticks may be skipped', async (t) => {
  const { rig, welcome, frame } = await inSpace(t, RESUME);
  rig.reopen();
  welcome(RESUME | SKIP_TICKS);
  frame(102);
  assert.equal(rig.client.connected, true);

  rig.reopen();
  welcome(RESUME);
  frame(102);
  assert.equal(rig.told.at(-1), 'close bad_message');
});

test('a welcome that allows only skipped ticks does not allow a resume', async (t) => {
  const { rig } = await inSpace(t, SKIP_TICKS);
  rig.socket.onclose();
  assert.deepEqual(rig.told, ['close connection_lost']);
});

test('playback is even with a frame every four ticks, and stops at the newest', async (t) => {
  const { frame, drawnAt } = await inSpace(t, SKIP_TICKS);
  frame(104, 8);
  assert.deepEqual(await drawnAt(104, 105, 106, 107), [0, 0, 2, 4]);
  frame(108, 8);
  assert.deepEqual(await drawnAt(108, 109, 110, 111), [6, 8, 10, 12]);
  frame(112, 8);
  assert.deepEqual(await drawnAt(112, 113, 116.5, 117, 200), [14, 16, 23, 24, 24]);
});

test('an entity with no entry stood still until that frame', async (t) => {
  const { frame, drawnAt } = await inSpace(t, SKIP_TICKS);
  frame(104);
  frame(108, 8);
  assert.deepEqual(await drawnAt(108, 109, 110, 111), [0, 0, 2, 4]);
});

test('playback waits when the delay grows, and catches up slowly when it shrinks', async (t) => {
  const { frame, drawnAt } = await inSpace(t, SKIP_TICKS);
  frame(101, 2);
  assert.deepEqual(await drawnAt(102, 103, 104), [0, 2, 2]);
  frame(105, 8);
  assert.deepEqual(await drawnAt(105, 105.5, 106), [2, 2, 2]);
  frame(106, 2);
  // The delay has fallen from 5 ticks to 4.9.
  const xs = await drawnAt(106, 107);
  assert.deepEqual(
    xs.map((x) => x.toFixed(6)),
    ['2.200000', '4.200000'],
  );
});

test('the delay is a tick more than the gap between frames, from 2 to 12', () => {
  const delays = [];
  for (const ticks of [[100], [99, 100], [98, 100], [90, 100], [89, 100], [88, 100], [0, 100]]) {
    const timeline = new Timeline(SPACE);
    for (const tick of ticks) timeline.observe(tick, tick * TICK_MS);
    delays.push(100 - timeline.advance(100 * TICK_MS));
  }
  assert.deepEqual(delays, [2, 2, 3, 11, 12, 12, 12]);
});
