import assert from 'node:assert/strict';
import { Client, type ConnectOptions, type Position } from '@cellmesh/client';
import WebSocket from 'ws';
import type { Realm, Tag } from './games/realm.js';
import { type Network, type World, until } from './world.js';

async function playHero(client: Client<Realm>, url: string, name: string, options: ConnectOptions = {}) {
  await client.connect(url, options);
  const hero = await client.call('CreateHero', { name, hue: 7 });
  await client.call('Play', { hero });
  await until(`${name} to be in a space`, () => client.player?.position);
  return hero;
}

/** Numbered calls to both parts. A call that ran twice would show as a second `Echoed`, though not as a second reply. */
class Echoes {
  sent = 0;
  back: number[][] = [[], [], [], []];
  failures: unknown[] = [];
  #timer;

  constructor(client: Client<Realm>) {
    const note = ({ way, number }: Tag) => this.back[way]?.push(Number(number));
    const fail = (error: unknown) => this.failures.push(error);
    client.handle('Echoed', ({ tag }) => note(tag));
    client.on('refusal', fail);
    this.#timer = setInterval(() => {
      // Keeps under the limit on unconfirmed calls, however slow the machine.
      if (this.sent - this.answered > 100) return;
      const number = this.sent++;
      client.call('EchoBase', { tag: { way: 0, number } }).then(note, fail);
      client.call('EchoCell', { tag: { way: 1, number } }).then(note, fail);
      client.send('RelayFromBase', { tag: { way: 2, number } });
      client.send('RelayFromCell', { tag: { way: 3, number } });
    }, 25);
  }

  get answered() {
    return Math.min(...this.back.map(({ length }) => length));
  }

  async flow() {
    const goal = this.sent + 4;
    await until('more echoes', () => this.failures.length > 0 || this.answered >= goal);
    assert.deepEqual(this.failures, []);
  }

  stop() {
    clearInterval(this.#timer);
  }
}

export async function throughMoveAndResume(client: Client<Realm>, world: World, network: Network) {
  const told: string[] = [];
  client.on('ready', ({ kind }) => told.push(kind));
  for (const event of ['interrupt', 'resume', 'close'] as const) client.on(event, () => told.push(event));
  await playHero(client, world.url, 'Ann');
  const { player, guestToken } = client;
  const echoes = new Echoes(client);
  try {
    await echoes.flow();
    const { from, to } = await world.ctl('move', `cell/${client.space?.name}`);
    assert.notEqual(from, to);
    await echoes.flow();
    assert.deepEqual(told, ['Account', 'Hero']);

    // First replies are lost, then calls. The second resume also needs the token that the first one brought.
    for (const way of ['down', 'up'] as const) {
      const { swallowed } = network;
      const goal = echoes.sent + 4;
      network.swallow(way);
      await until('traffic to be lost', () => network.swallowed > swallowed && echoes.sent >= goal);
      network.cut();
      await echoes.flow();
    }
  } finally {
    echoes.stop();
  }
  await until('the last echoes', () => echoes.answered >= echoes.sent);
  const numbers = Array.from({ length: echoes.sent }, (_, number) => number);
  assert.deepEqual([echoes.back, echoes.failures], [[numbers, numbers, numbers, numbers], []]);
  assert.deepEqual(told, ['Account', 'Hero', 'interrupt', 'resume', 'interrupt', 'resume']);
  assert.ok(client.player === player && guestToken);
  assert.equal(client.guestToken, guestToken);
}

export async function seeAnother(bo: Client<Realm>, cy: Client<Realm>, world: World, webSocketUrl: string) {
  await playHero(bo, world.url, 'Bob');
  const seen: string[] = [];
  for (const event of ['enter', 'leave'] as const) {
    bo.on(event, ({ id }) => seen.push(`${event} ${id}`));
  }
  const cards: unknown[] = [];
  cy.on('change', (_, { type, field, path }) => field === 'heroes' && cards.push([type, ...path]));
  const hero = await playHero(cy, webSocketUrl, 'Cyd', { WebSocket });
  assert.deepEqual(cards, [['added', hero]]);
  assert.equal(cy.account?.get('Roster', 'heroes')?.[hero]?.name, 'Cyd');
  const other = await until('Bob to see Cyd', () => bo.entities.get(hero));
  assert.equal(await until('its name', () => other.get('Look', 'name')), 'Cyd');
  assert.equal(other.get('Purse', 'gold'), undefined);

  const start = other.position as Position;
  const gone = (at?: Position) => (at ? Math.hypot(at.x - start.x, at.z - start.z) : NaN);
  const [drawn, sent] = [new Set<number>(), new Set<number>()];
  let trailed = false;
  await cy.call('WalkTo', { x: start.x + 3, z: start.z });
  await until('Cyd to arrive', () => {
    const [shown, newest] = [gone(other.positionAt(performance.now())), gone(other.position)];
    drawn.add(shown);
    sent.add(newest);
    trailed ||= shown < newest;
    return shown > 2.5 && shown === newest;
  });
  assert.ok(trailed, 'what is drawn trails what was sent');
  assert.ok(
    [...drawn].some((metres) => !sent.has(metres)),
    'some of what is drawn lies between two frames',
  );

  const closed = new Promise((resolve) => cy.on('close', ({ code }) => resolve(code)));
  await world.ctl('kick', String(cy.account?.id));
  assert.equal(await closed, 'kicked');
  await until('Cyd to leave', () => !bo.entities.has(hero));
  assert.deepEqual(
    seen.filter((line) => line.endsWith(hero)),
    [`enter ${hero}`, `leave ${hero}`],
  );
}

export async function hearTheServer(client: Client<Realm>, world: World) {
  await client.connect(world.url);
  const notice = new Promise((resolve) => client.on('notice', resolve));
  await world.ctl('broadcast', 'Back at six.');
  assert.equal(await notice, 'Back at six.');

  // The server shares this machine's clock, so the estimate is off by no more than half a round trip.
  const roundTripMs = await until('a pong', () => client.roundTripMs);
  const [before, serverTimeMs = NaN, after] = [Date.now(), client.serverTimeMs, Date.now()];
  const marginMs = roundTripMs / 2 + 5;
  assert.ok(serverTimeMs > before - marginMs && serverTimeMs < after + marginMs, `${serverTimeMs} at ${before}`);
}
