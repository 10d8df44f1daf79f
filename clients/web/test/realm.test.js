import assert from 'node:assert/strict';
import { checkNotice } from './support/browser.js';
import { Player, distance } from './support/player.js';
import { serveUnder } from './support/prefix.js';
import { realmTest, server } from './support/realm.js';
import { until } from './support/until.js';

realmTest('two tabs of one browser are two players, and see each other move', async ({ join }) => {
  const ann = await join('Ann');
  const bob = await join('Bob');
  for (const [walker, watcher, east] of [
    [ann, bob, 4],
    [bob, ann, -4],
  ]) {
    const seen = () => watcher.nearest(({ name }) => name === walker.name);
    const start = await until(`${watcher.name} to see ${walker.name}`, seen);
    const end = await walker.walkTo({ x: start.x + east, z: start.z });
    assert.ok(distance(start, end) > 2);
    await until(`${watcher.name} to see ${walker.name} arrive`, async () => distance(await seen(), end) < 0.01);
  }
  assert.notEqual((await ann.look()).hero.id, (await bob.look()).hero.id);
});

realmTest('the page plays behind a proxy, under a path prefix', async ({ t, profile }) => {
  const missing = [];
  profile.on('response', (response) => response.ok() || missing.push(response.url()));
  const pia = await Player.join(profile, await serveUnder('/games/realm/', server, t), 'Pia');
  const start = await pia.standStill();
  assert.ok(distance(start, await pia.walkTo({ x: start.x + 4, z: start.z })) > 2);

  await pia.reloadInto('bag');
  await pia.shows('#bag-count', '4 / 60');
  assert.deepEqual(missing, []);
});

realmTest('gold from a slain monster, and the place, outlast a reload and a restart', async ({ join }) => {
  const cleo = await join('Cleo');
  await cleo.shows('#gold', '0');
  await cleo.equip('Sword');
  const loot = await cleo.slay();
  const { hero } = await cleo.insist(loot, (view) => view.hero.gold > 0);
  assert.equal(hero.gold, loot.gold);
  await cleo.shows('#gold', String(loot.gold));

  async function assertRestored(place) {
    const back = (await cleo.look()).hero;
    assert.equal(back.id, hero.id);
    assert.ok(distance(back, place) < 0.05, `at ${back.x}, ${back.z} and not ${place.x}, ${place.z}`);
    await cleo.shows('#gold', String(loot.gold));
  }

  const first = await cleo.standStill();
  // The game keeps a player who only dropped, so no hero is chosen again.
  await cleo.page.reload();
  await assertRestored(first);

  // Somewhere new, so that what was saved before is not enough.
  const second = await cleo.walkTo({ x: first.x + 3, z: first.z });
  assert.ok(distance(first, second) > 0.5);
  assert.equal(await server.stop(), 0);
  await server.start();
  await cleo.page.reload();
  await cleo.resume();
  await assertRestored(second);
});

realmTest('loot whose gold has been taken shows its item alone', async ({ profile }) => {
  const page = await profile.newPage();
  await page.goto(server.url);
  // A real item drops too seldom to wait for, so this draws one with the page's own code.
  const drawn = await page.evaluate(async () => {
    const { Actor } = await import('/actor.js');
    const { drawLoot } = await import('/fixtures.js');
    const { drawLabel } = await import('/labels.js');
    const { Pen } = await import('/pen.js');
    return [12, 0].map((gold) => {
      const fields = { gold, sort: 'Axe', power: 2 };
      const loot = new Actor({ id: '0'.repeat(32), kind: 'Loot', get: (_, field) => fields[field] }, 0);
      const pen = new Pen(document.createElement('canvas'));
      let title;
      pen.ctx.fillText = (text) => (title = text);
      drawLabel(pen, loot, { hovered: true });
      pen.ctx.translate(50, 50);
      drawLoot(pen, 0, gold, loot.find);
      // The heap's first coin is at the foot, where the glow alone is translucent.
      const [, , , alpha] = pen.ctx.getImageData(50, 50, 1, 1).data;
      return { title, hasCoins: alpha === 255 };
    });
  });
  assert.deepEqual(drawn, [
    { title: '12 gold, Axe +2', hasCoins: true },
    { title: 'Axe +2', hasCoins: false },
  ]);
});

realmTest('a portal leads to the zone on its sign', async ({ join }) => {
  const dara = await join('Dara');
  const start = await dara.look();
  assert.equal(start.space, 'meadow');
  const portal = await until('a portal to come into view', async () => {
    const found = await dara.nearest(({ kind }) => kind === 'Portal');
    if (!found) await dara.clickGround({ x: start.width, z: start.height / 2 });
    return found;
  });
  const arrived = await dara.insist(portal, ({ space }) => space !== 'meadow');
  assert.equal(arrived.space, portal.to);
  assert.ok(arrived.others.every(({ id }) => id !== portal.id));
  await dara.shows('#zone', portal.title);
  await dara.walkTo({ x: arrived.hero.x, z: arrived.hero.z + 2 });
});

realmTest('a name that looks like markup stays text', async ({ join }) => {
  const mallory = await join('<img src=x onerror=alert(1)>');
  await mallory.shows('#name', mallory.name);
  await mallory.retire();
  await mallory.shows('#cards strong', mallory.name);
  assert.equal(await mallory.page.locator('#name *, #cards strong *, img[src=x]').count(), 0);
});

realmTest('the page goes on by itself when the server has restarted', async ({ join }) => {
  const eli = await join('Eli');
  const { hero } = await eli.look();
  assert.equal(await server.stop(), 0);
  await eli.shows('#status', 'Reconnecting…');
  await server.start();
  await eli.shows('#status', '');
  assert.equal(await eli.page.isVisible('#banner'), false);
  await eli.walkTo({ x: hero.x + 2, z: hero.z });
  assert.equal((await eli.look()).hero.id, hero.id);
});

realmTest("a second tab takes the hero over, and the first one's banner takes it back", async ({ profile, join }) => {
  const first = await join('Finn');
  const { page } = first;
  const { hero } = await first.look();
  const second = await Player.signIn(profile, server.url, 'Finn');
  assert.equal((await second.look()).hero.id, hero.id);
  await first.shows('#banner-title', 'Logged in elsewhere');
  assert.match(await page.textContent('#banner-reason'), /\w+ \w+/);
  await second.page.close();

  assert.equal(await server.stop(), 0);
  await page.click('#reconnect');
  await first.shows('#banner-title', 'No connection');
  await server.start();
  await page.click('#reconnect');
  await page.waitForSelector('#banner', { state: 'hidden' });
  await first.resume();
  assert.equal((await first.look()).hero.id, hero.id);
  await first.walkTo({ x: hero.x + 2, z: hero.z });
});

realmTest("the SDK follows a handover, and gets the server's replies, refusals and edits", async ({ profile }) => {
  const page = await profile.newPage();
  await page.goto(server.url);
  const seen = await page.evaluate(async () => {
    const { Client } = await import('/sdk/index.js');
    const url = `ws://${location.host}/ws`;
    const login = await new Client().connect(url, { guestToken: 'not hex' }).catch(({ code }) => code);

    const client = new Client();
    const controlled = [];
    client.on('ready', ({ kind }) => controlled.push(kind));
    const next = (event, matches) =>
      new Promise((resolve) => client.on(event, (...args) => matches(...args) && resolve(args)));
    await client.connect(url);
    const carded = next('change', (_, { field }) => field === 'heroes');
    const hero = await client.call('CreateHero', { name: 'Gil', hue: 7 });
    const [, { type, path, after }] = await carded;

    await Promise.all([next('space', Boolean), client.call('Play', { hero })]);
    const { x, z } = client.player.position;
    const walked = await client.call('WalkTo', { x, z });
    const refusal = await client.call('Attack', { target: hero }).catch(({ name, reason }) => [name, reason !== '']);
    await Promise.all([next('ready', (player) => player === client.account), client.call('Retire')]);
    client.close();
    return { login, controlled, edit: [type, path[0] === hero, { ...after }], walked, refusal };
  });
  assert.deepEqual(seen, {
    login: 'bad_login',
    controlled: ['Account', 'Hero', 'Account'],
    edit: ['added', true, { name: 'Gil', hue: 7 }],
    walked: null,
    refusal: ['Refusal', true],
  });
});

realmTest("an operator's notice shows as text until it is dismissed", async ({ join }) => {
  const { page } = await join('Noa');
  await checkNotice(page, server);
});
