// Compiled and never run: what the types must allow, and what they must not.
import { Client, Prediction, Walker, Walls, type Closed, type Refusal, type Replica, type Vector } from '@cellmesh/client';
import type { Beast, Menagerie, Spot } from './games/menagerie.js';
import { Realm, type Tag } from './games/realm.js';

/** Unlike an assignment, it does not let `any` pass. */
type Same<A, B> = (<T>() => T extends A ? 1 : 2) extends <T>() => T extends B ? 1 : 2 ? true : false;
declare function is<Wanted>(): <Found>(
  value: Found,
  ...mismatch: Same<Found, Wanted> extends true ? [] : [never]
) => void;

export function construction() {
  is<Client<Realm>>()(new Client(Realm));
  is<Client<Realm>>()(new Client<Realm>());
  // @ts-expect-error Another game's constant.
  new Client<Menagerie>(Realm);
}

export function outcomes(error: Refusal | Closed) {
  is<'ran' | 'not_run' | 'unknown'>()(error.outcome);
}

export async function calls(client: Client<Realm>) {
  is<Tag>()(await client.call('EchoBase', { tag: { way: 0, number: 1n } }, { timeoutMs: 5 }));
  is<null>()(await client.call('Retire'));
  client.send('Retire');
  // @ts-expect-error No such call.
  await client.call('Fly', {});
  // @ts-expect-error The server's call, not the client's.
  client.send('Looted', { gold: 1 });
  // @ts-expect-error No arguments.
  await client.call('WalkTo');
  // @ts-expect-error One is missing.
  client.send('WalkTo', { x: 1 });
  // @ts-expect-error One has another type.
  await client.call('WalkTo', { x: 1, z: 'north' });
  // @ts-expect-error One too many.
  await client.call('WalkTo', { x: 1, y: 2, z: 3 });
  // @ts-expect-error It takes none.
  await client.call('Retire', { now: true });
  // @ts-expect-error Those of another call.
  await client.call('Attack', { x: 1, z: 2 });
}

export function listeners(client: Client<Realm>) {
  client.handle('Echoed', ({ tag }) => is<Tag>()(tag));
  client.on('enter', (entity) => is<Replica<Realm>>()(entity));
  client.on('notice', (text) => is<string>()(text));
  // @ts-expect-error No such server call.
  client.handle('WalkTo', () => {});
  // @ts-expect-error No such argument.
  client.handle('Echoed', ({ gold }) => gold);
  // @ts-expect-error No such event.
  client.on('landed', () => {});
}

export function replicas({ player }: Client<Realm>) {
  if (!player) return;
  is<number | undefined>()(player.get('Vitals', 'hp'));
  is<number | bigint | undefined>()(player.get('Purse', 'gold'));
  is<Realm['kinds']>()(player.kind);
  // @ts-expect-error No such kind.
  if (player.kind === 'Dragon') return;
  // @ts-expect-error No such component.
  player.get('Wings', 'hp');
  // @ts-expect-error A field of another component.
  player.get('Vitals', 'gold');
}

export function shapes(client: Client<Menagerie>, beast: Beast) {
  is<Map<Spot, number[]>>()(beast.dens);
  // @ts-expect-error No such variant.
  client.send('Keep', { beast: { ...beast, mood: 'Sleepy' } });
  // @ts-expect-error This variant has a value.
  client.send('Keep', { beast: { ...beast, mood: 'Hungry' } });
  // @ts-expect-error In a server call, an empty one is an object.
  client.handle('Kept', ({ beast }): Map<Spot, number[]> => beast.dens);
}

export function predictions(client: Client<Realm>) {
  const walker = new Walker({ speed: 6, radius: 0.5 });
  const plain = new Prediction(client, 'WalkTo', {
    step: (at, input, seconds) => walker.step(at, input, seconds, Walls.of(client)),
  });
  is<Vector | undefined>()(plain.state);
  plain.update(() => ({ x: 1, z: 0 }));
  // @ts-expect-error An argument is missing.
  plain.update(() => ({ x: 1 }));
  // @ts-expect-error No such call.
  new Prediction(client, 'Fly', { step: (at) => at });

  const own = new Prediction(client, 'WalkTo', {
    serverState: (player, at) => ({ at, hp: player.get('Vitals', 'hp') }),
    step: (state, { x }) => ({ ...state, at: { ...state.at, x } }),
    position: ({ at }) => at,
  });
  is<number | undefined>()(own.state?.hp);
}

export async function untyped() {
  const client = new Client();
  is<unknown>()(await client.call('Anything', { at: 'all' }));
  client.send('Anything');
  client.handle('Anything', ({ at }) => is<unknown>()(at));
  is<unknown>()(client.player?.get('Any', 'field'));
}
