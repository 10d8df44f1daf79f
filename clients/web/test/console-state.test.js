// What the console works out from one answer and the next, and when it asks for them.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setImmediate as settle } from 'node:timers/promises';
import { fingerprint } from '../console/json.js';
import { Fleet } from '../console/map/fleet.js';
import { poll } from '../console/poll.js';
import { Timings, rates } from '../console/timings.js';

const WEST = [null, null, 50, null];
const EAST = [50, null, null, null];
const cell = (suffix, owner, area = null) => ({ name: `cell/plain${suffix}`, space: 'cell/plain', owner, area });

/** A fleet that has seen these lists, a second apart. */
function after(...lists) {
  const fleet = new Fleet();
  for (const [index, shards] of lists.entries()) fleet.observe(shards, 1000 * index);
  return fleet;
}
const told = (fleet) => fleet.changes.map(({ what, verb, from, to }) => [what, verb, from, to]).reverse();

test('a cell splits off once it has an area, and merges once another covers that', () => {
  const whole = [cell('', 'a')];
  const starting = [cell('', 'a'), { ...cell('+1', 'b'), space: 'cell/plain+1' }];
  assert.deepEqual(
    [...after(whole, starting).spaces.values()].flat().map(({ name }) => name),
    ['cell/plain'],
  );
  assert.deepEqual(told(after(whole, starting, [cell('', 'a', WEST), cell('+1', 'b', EAST)], whole)), [
    ['plain+1', 'split off', undefined, 'b'],
    ['plain+1', 'merged', 'b', 'a'],
  ]);
});

test('a cell that is missing for a while has moved, and not merged', () => {
  const west = cell('', 'a', WEST);
  const lists = [[west, cell('+1', 'b', EAST)], [west], [west, cell('+1', 'c', EAST)]];
  assert.ok(after(...lists.slice(0, 2)).spaces.get('cell/plain')[1].isAway);
  assert.deepEqual(told(after(...lists)), [['plain+1', 'moved', 'b', 'c']]);
});

test('base shards that go the same way are one change', () => {
  const bases = (...owners) => owners.map((owner, index) => ({ name: `base/${index}`, space: null, owner }));
  assert.deepEqual(told(after(bases('a', 'a', 'a', 'a'), bases('b', 'c', 'b', 'a'))), [
    ['2 base shards', 'moved', 'a', 'b'],
    ['base/1', 'moved', 'a', 'c'],
  ]);
});

test('tick time comes from differences, without a pod that is new or has restarted', () => {
  const timings = new Timings((row) => row.system);
  const row = (pod, runs, seconds) => ({ pod, system: 'walk', runs, seconds });
  timings.take([row('a', 1000, 50), row('b', 1000, 50)], 0);
  timings.take([row('a', 1040, 50.5), row('b', 3, 1), row('c', 900, 70)], 2000);
  assert.deepEqual(
    rates(timings.intervals, () => true),
    { cores: 0.25, runsPerSecond: 20, refusalsPerSecond: 0, secondsPerRun: 0.0125 },
  );
});

test('a call that runs for the first time on a known pod counts from zero', () => {
  const timings = new Timings((row) => row.call);
  const walk = { pod: 'a', call: 'Walk', runs: 9, refusals: 3, seconds: 1 };
  timings.take([walk], 0);
  timings.take([walk, { pod: 'a', call: 'Buy', runs: 4, refusals: 1, seconds: 1 }], 2000);
  assert.deepEqual(
    rates(timings.intervals, () => true),
    { cores: 0.5, runsPerSecond: 2, refusalsPerSecond: 0.5, secondsPerRun: 0.25 },
  );
});

test('two calls are the same whatever their layout, and differ by any digit or type', () => {
  const call = '{"a": [1, {"x": "1 2", "y": null}], "big": 9007199254740993}';
  assert.equal(fingerprint(call), fingerprint('{"big":9007199254740993,\n"\\u0061":[1,{"y":null,"x":"1 2"}]}'));
  for (const [from, to] of [
    ['993', '992'],
    ['[1,', '["1",'],
    ['[1,', '["n1",'],
    ['1 2', '12'],
    ['"1 2"', '"1 \\" 2"'],
  ]) {
    assert.notEqual(fingerprint(call), fingerprint(call.replace(from, to)), to);
  }
});

test('a poll never overlaps itself, rests in a hidden tab, and ends with its page', async (t) => {
  t.mock.timers.enable({ apis: ['setTimeout'] });
  globalThis.document = Object.assign(new EventTarget(), { hidden: false });
  const page = new AbortController();
  const runs = [];
  const options = { pauseMs: 1000, signal: page.signal, report() {} };
  const refresh = poll(options, () => new Promise((finish) => runs.push(finish)));
  const runsAfter = async (ms) => {
    await settle();
    t.mock.timers.tick(ms);
    return runs.length;
  };
  assert.equal(await runsAfter(1), 1);
  refresh();
  assert.equal(await runsAfter(9000), 1);
  runs[0]();
  assert.equal(await runsAfter(1), 2);
  runs[1]();
  document.hidden = true;
  assert.equal(await runsAfter(9000), 2);
  document.hidden = false;
  document.dispatchEvent(new Event('visibilitychange'));
  assert.equal(runs.length, 3);
  runs[2]();
  assert.equal(await runsAfter(999), 3);
  page.abort();
  assert.equal(await runsAfter(9000), 3);
});
