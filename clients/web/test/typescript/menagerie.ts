import assert from 'node:assert/strict';
import { Client, type Refusal } from '@cellmesh/client';
import { type Beast, Menagerie } from './games/menagerie.js';
import { until } from './world.js';

const KEEPER = '0123456789abcdef0123456789abcdef';

const cub: Beast = {
  tame: false,
  tiny: 0,
  byte: 0,
  count: 0,
  long: 0,
  signed_long: 0,
  huge: 0,
  signed_huge: 0,
  single: 0,
  double: 0,
  name: '',
  genome: new Uint8Array(),
  keeper: KEEPER,
  tag: 0,
  mood: 'Unknown',
  mother: null,
  young: [],
  age: null,
  meals: {},
  tricks: {},
  dens: new Map([[{ x: 0, z: 0 }, []]]),
  burrow: [],
  type: '',
  class: 0,
  beast: 0,
};

const beast: Beast = {
  tame: true,
  tiny: -128,
  byte: 255,
  count: 2 ** 32 - 1,
  long: 2n ** 64n - 1n,
  signed_long: -(2n ** 63n),
  huge: 2n ** 128n - 1n,
  signed_huge: -(2n ** 127n),
  single: 1.5,
  double: 0.1,
  name: 'Żółw 🐢',
  genome: Uint8Array.of(0, 128, 255),
  keeper: KEEPER,
  tag: 7,
  mood: { Chasing: { prey: KEEPER, then: { Spot: { x: -1, z: 2 } } } },
  mother: { ...cub, mother: cub },
  young: [cub, { ...cub, age: 0 }],
  age: 65_535,
  meals: { 1: 'hay', 4_000_000_000: 'oats' },
  tricks: { sit: 'Calm', beg: { Hungry: 3 } },
  dens: new Map([
    [{ x: 1, z: -2 }, [-(2 ** 31), 5]],
    [{ x: 3, z: 4 }, []],
  ]),
  burrow: [[], [[[]]]],
  type: 'reptile',
  class: 1,
  beast: 2,
};

/** The SDK's objects have no prototype, and a clone's have. */
const assertSame = (found: unknown, wanted: unknown) => assert.deepEqual(structuredClone(found), wanted);

export async function keepBeast(client: Client<Menagerie>) {
  let kept: unknown;
  client.handle('Kept', (args) => (kept = args.beast));
  assertSame(await client.call('Keep', { beast }), beast);
  assertSame(await until('Kept', () => kept), beast);
  assertSame(await until('the cage', () => client.player?.get('Cage', 'beast')), beast);

  const bare = { ...cub, dens: new Map() };
  assertSame(await client.call('Keep', { beast: bare }), bare);
  await until('the second Kept', () => (kept as Beast).name === '');
  assertSame(kept, { ...bare, dens: {} });

  const { outcome, cause, detail } = await client.call('Object').catch((error) => error);
  assertSame({ outcome, cause, detail }, { outcome: 'ran', cause: 'Overruled', detail: { votes: 3 } });
}

export async function sendUnknownName(untyped: Client<Menagerie>, url: string) {
  const winged = { ...cub, wings: 2 };
  const args = { beast: { ...cub, mother: winged } };
  const reason = /^args\.beast\.mother\.wings does not exist: args\.beast\.mother has tame, tiny, /;
  await assert.rejects(untyped.call('Keep', args), { code: 'bad_arguments', outcome: 'not_run', reason });

  const typed = new Client(Menagerie);
  try {
    await typed.connect(url);
    assertSame(await typed.call('Keep', args), { ...cub, mother: cub });
  } finally {
    typed.close();
  }
}

export async function burst(client: Client<Menagerie>) {
  const refusals: Refusal[] = [];
  for (let wave = 0; wave < 6; wave++) {
    const calls = Array.from({ length: 500 }, () => client.call('Object').catch((error) => refusals.push(error)));
    await Promise.all(calls);
  }
  const ran = refusals.filter(({ cause }) => cause === 'Overruled').length;
  const refusedHere = refusals.filter(({ code }) => code === 'too_many_calls').length;
  assert.ok(ran >= 1900 && refusedHere > 0, `${ran} ran, and ${refusedHere} were refused`);
  assert.deepEqual([ran + refusedHere, client.connected], [3000, true]);
}

export async function meetLimits(client: Client<Menagerie>) {
  const keep = (more: Partial<Beast>) => client.call('Keep', { beast: { ...cub, ...more } });
  const burrow = (length: number) => Array.from({ length }, () => []);
  const meals = (length: number) => Object.fromEntries(Array.from({ length }, (_, key) => [key, '']));
  assert.equal((await keep({ burrow: burrow(4096), meals: meals(4096) })).burrow.length, 4096);
  // `send` throws only what the SDK itself refuses.
  for (const more of [{ burrow: burrow(4097) }, { meals: meals(4097) }]) {
    assert.throws(() => client.send('Keep', { beast: { ...cub, ...more } }), { code: 'bad_arguments', reason: /4096/ });
  }

  const { code, reason } = await keep({ name: 'x'.repeat(65_535) }).catch((error) => error);
  assert.equal(code, 'too_large');
  const longest = 65_535 - (parseInt(reason.match(/\d+/)) - 64 * 1024);
  await assert.rejects(keep({ name: 'x'.repeat(longest + 1) }), { name: 'Refusal', code: 'too_large' });
  assert.equal((await keep({ name: 'x'.repeat(longest) })).name.length, longest);
}
