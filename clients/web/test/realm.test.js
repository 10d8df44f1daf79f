import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { launchBrowser, openProfile } from './support/browser.js';
import { Player, distance } from './support/player.js';
import { Server } from './support/server.js';
import { until } from './support/until.js';

const server = new Server();
let browser;
before(async () => (browser = await launchBrowser()));
after(() => Promise.all([browser?.close(), server.discard()]));

/** A test with a fresh browser profile, and so fresh heroes, whose pages must throw nothing. */
function realmTest(title, body) {
  test(title, async (t) => {
    const errors = [];
    const profile = await openProfile(browser, errors);
    try {
      if (!server.running) await server.start();
      await body({ profile, join: (name) => Player.join(profile, server.url, name) });
      assert.deepEqual(errors, []);
    } catch (error) {
      t.diagnostic(`page errors: ${errors.map(({ stack }) => stack).join('\n')}\nserver output: ${server.output}`);
      throw error;
    } finally {
      await profile.close();
    }
  });
}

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

realmTest('gold from a slain monster, and the place, outlast a reload and a restart', async ({ join }) => {
  const ann = await join('Ann');
  await ann.shows('#gold', '0');
  const loot = await ann.slay();
  const { hero } = await ann.insist(loot, (view) => view.hero.gold > 0);
  assert.equal(hero.gold, loot.gold);
  await ann.shows('#gold', String(loot.gold));

  async function assertRestored(place) {
    const back = (await ann.look()).hero;
    assert.equal(back.id, hero.id);
    assert.ok(distance(back, place) < 0.05, `at ${back.x}, ${back.z} and not ${place.x}, ${place.z}`);
    await ann.shows('#gold', String(loot.gold));
  }

  const first = await ann.standStill();
  await ann.page.reload();
  await ann.logIn();
  await assertRestored(first);

  // Somewhere new, so that what the logout saved is not enough.
  const second = await ann.walkTo({ x: first.x + 3, z: first.z });
  assert.ok(distance(first, second) > 0.5);
  assert.equal(await server.stop(), 0);
  await server.start();
  await ann.page.reload();
  await ann.logIn();
  await assertRestored(second);
});

realmTest('a portal leads to the zone on its sign', async ({ join }) => {
  const ann = await join('Ann');
  const start = await ann.look();
  assert.equal(start.space, 'meadow');
  const portal = await until('a portal to come into view', async () => {
    const found = await ann.nearest(({ kind }) => kind === 'Portal');
    if (!found) await ann.clickGround({ x: start.width, z: start.height / 2 });
    return found;
  });
  const arrived = await ann.insist(portal, ({ space }) => space !== 'meadow');
  assert.equal(arrived.space, portal.to);
  assert.ok(arrived.others.every(({ id }) => id !== portal.id));
  await ann.shows('#zone', portal.title);
  await ann.walkTo({ x: arrived.hero.x, z: arrived.hero.z + 2 });
});

realmTest('a name that looks like markup stays text', async ({ join }) => {
  const mallory = await join('<img src=x onerror=alert(1)>');
  await mallory.shows('#name', mallory.name);
  assert.equal(await mallory.page.locator('#name *, img[src=x]').count(), 0);
});

realmTest('a banner gives the reason when the server stops, and its button reconnects', async ({ join }) => {
  const ann = await join('Ann');
  const { page } = ann;
  const { hero } = await ann.look();
  assert.equal(await page.isVisible('#banner'), false);
  assert.equal(await server.stop(), 0);
  await page.waitForSelector('#banner');
  assert.equal(await page.textContent('#banner-code'), 'shutting_down');
  assert.match(await page.textContent('#banner-reason'), /\w+ \w+/);

  await page.click('#reconnect');
  await ann.shows('#banner-code', 'unreachable');
  await server.start();
  await page.click('#reconnect');
  await page.waitForSelector('#banner', { state: 'hidden' });
  assert.equal((await ann.look()).hero.id, hero.id);
  await ann.walkTo({ x: hero.x + 2, z: hero.z });
});

realmTest('the same name in a second tab takes the hero over, and the first is told', async ({ join }) => {
  const first = await join('Ann');
  const { hero } = await first.look();
  const second = await join('Ann');
  assert.equal((await second.look()).hero.id, hero.id);
  await first.shows('#banner-code', 'replaced');
});

realmTest("the server's refusals reach the SDK and the login card", async ({ profile }) => {
  const page = await profile.newPage();
  await page.goto(server.url);
  await page.fill('#login-name', '龍'.repeat(30));
  await page.click('#login button');
  assert.match(await until('the refusal', () => page.textContent('#login-error')), /name/i);

  const outcomes = await page.evaluate(async () => {
    const { Client, Refusal } = await import('/sdk/index.js');
    const client = new Client();
    const placed = new Promise((resolve) => client.on('space', resolve));
    await client.connect(`ws://${location.host}/ws`, { name: 'Ann' });
    await placed;
    const { x, z } = client.player.position;
    const refusal = await client.call('Attack', { target: client.player.id }).catch((error) => error);
    return [await client.call('WalkTo', { x, z }), refusal instanceof Refusal, refusal.reason !== ''];
  });
  assert.deepEqual(outcomes, [null, true, true]);
});
