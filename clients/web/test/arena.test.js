// Plays Arena's page in Chromium, over a round trip of 150 ms.
import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { launchBrowser } from './support/browser.js';
import { Gunner, SLOW_NETWORK, openArenaProfile } from './support/gunner.js';
import { serveUnder } from './support/prefix.js';
import { FaultyProxy } from './support/proxy.js';
import { Server } from './support/server.js';
import { until } from './support/until.js';

const server = new Server('arena', SLOW_NETWORK);
let browser;
before(async () => ([browser] = await Promise.all([launchBrowser(), server.start()])));
after(() => Promise.all([browser?.close(), server.discard()]));

const distance = (a, b) => Math.hypot(a.x - b.x, a.z - b.z);
/** The server rounds the positions that it shows to 5 mm. */
const isSettled = ({ drawn, confirmed }) => distance(drawn, confirmed) < 0.01;

/** A test with a fresh browser profile, and so fresh accounts, whose pages must throw and log no error. */
function arenaTest(title, body) {
  test(title, async (t) => {
    const errors = [];
    const options = { viewport: { width: 800, height: 560 }, deviceScaleFactor: 0.5 };
    const profile = await openArenaProfile(browser, errors, options);
    try {
      await body({ t, join: (name, url = server.url) => Gunner.join(profile, url, name) });
      assert.deepEqual(errors, []);
    } catch (error) {
      t.diagnostic(`page errors: ${errors.join('\n')}\nserver output: ${server.output}`);
      throw error;
    } finally {
      await profile.close();
    }
  });
}

/** Starts a ranked 1 v 1, in which no computer gets in the way. */
async function startDuel(one, other) {
  await one.click('#queue-1v1');
  await other.click('#queue-1v1');
  await one.deployedIn('ranked');
  await other.deployedIn('ranked');
}

/** Runs in the page. Notes each own shot that hit a foe on the screen, and what the server made of the shot. */
function recordShots({ session }) {
  const shots = new Map();
  let previous = { atMs: 0, places: new Map(), shot: 0 };

  function watch() {
    requestAnimationFrame(watch);
    const { scene, pilot } = session;
    const atMs = performance.now();
    const places = new Map(scene.foes.map(({ id, x, z }) => [id, { x, z }]));
    const { number, target } = pilot.lastShot;
    const from = previous.places.get(target);
    const to = places.get(target);
    if (number !== previous.shot && from && to) {
      const { facing } = scene.own;
      const metresAside = (to.x - from.x) * Math.cos(facing) - (to.z - from.z) * Math.sin(facing);
      shots.set(number, { target, crossingSpeed: Math.abs(metresAside) / ((atMs - previous.atMs) / 1000) });
    }
    previous = { atMs, places, shot: number };
  }
  watch();

  session.client.handle('Fired', ({ shooter, shot, target }) => {
    const noted = shots.get(shot);
    if (shooter !== session.client.player.id || !noted) return;
    noted.isCounted = target === noted.target;
    noted.hasMarker = session.scene.effects.playing.at(-1)?.name === 'hitMarker';
  });
  window.shots = shots;
}

arenaTest('under a path prefix, shots aimed straight at a running computer are counted', async ({ t, join }) => {
  const ann = await join('Ann', await serveUnder('/games/arena/', server, t));
  await ann.inPage(recordShots);
  await ann.trackFoes();
  await ann.holdRifle();

  // At this speed a target runs further than its radius in a round trip, so only a server that rewinds counts the shot.
  const counted = await until('three hits on foes who cross the line of fire', async () => {
    const shots = await ann.page.evaluate(() => [...window.shots.values()]);
    const hits = shots.filter(({ crossingSpeed, isCounted }) => crossingSpeed > 4.5 && isCounted);
    return hits.length >= 3 && hits;
  });
  for (const { hasMarker } of counted) assert.equal(hasMarker, true);
  assert.ok(parseInt(await ann.page.textContent('#round-trip')) >= 100, 'the page shows the slow round trip');
});

arenaTest('walking and a shot show before the server has confirmed them', async ({ t, join }) => {
  const proxy = await FaultyProxy.before(server, t);
  const [bea, cal] = await Promise.all([join('Bea', proxy.url), join('Cal')]);
  await startDuel(bea, cal);
  const start = await bea.sees('to stand still', isSettled);

  await bea.inPage(({ session }, from) => {
    window.firstStep = new Promise(function watch(resolve) {
      const { x, z } = session.scene.own;
      if (Math.hypot(x - from.x, z - from.z) > 0.02) resolve(session.client.player.position);
      else requestAnimationFrame(() => watch(resolve));
    });
  }, start.drawn);
  const key = start.drawn.x < 18 ? 'KeyD' : 'ArrowLeft';
  await bea.page.keyboard.down(key);
  const confirmedAtFirstStep = await bea.page.evaluate(() => window.firstStep);
  assert.equal(distance(confirmedAtFirstStep, start.confirmed), 0);

  // The connection breaks in the middle of the walk.
  await bea.sees('to walk a metre', ({ confirmed }) => distance(confirmed, start.confirmed) > 1);
  await bea.inPage(({ session }) => {
    window.resumed = new Promise((resolve) => session.client.on('resume', resolve));
  });
  proxy.cut();
  await bea.page.keyboard.up(key);
  await bea.page.evaluate(() => window.resumed);
  const end = await bea.sees('to end where the server has the fighter', isSettled);
  assert.ok(distance(end.drawn, start.drawn) > 1);

  await bea.inPage(({ session }) => {
    const tracers = new Set();
    const countTracers = () => {
      for (const effect of session.scene.effects.playing) if (effect.name === 'tracer') tracers.add(effect);
      return tracers.size;
    };
    let drawnBefore = 0;
    (function watch() {
      drawnBefore = countTracers();
      requestAnimationFrame(watch);
    })();
    window.tracers = new Promise((resolve) => {
      session.client.handle('Fired', () => resolve({ before: drawnBefore, after: countTracers() }));
    });
  });
  await bea.page.click('#field');
  assert.deepEqual(await bea.page.evaluate(() => window.tracers), { before: 1, after: 1 });
});

arenaTest('leaving a ranked match loses rating, the other gains it, and markup stays text', async ({ join }) => {
  const name = '<img src=x onerror=alert(1)>';
  const [dan, eve] = await Promise.all([join(name), join('Eve')]);
  await startDuel(dan, eve);
  await eve.shows('#goal', 'First to 5');
  await eve.page.locator('#scoreboard').getByText(name).waitFor();
  assert.notEqual((await dan.look()).colour, (await eve.look()).colour);

  const { id } = await eve.look();
  await eve.page.reload();
  assert.equal((await eve.deployedIn('ranked')).id, id);
  await eve.click('#leave-match');
  await eve.shows('#leave-warning p', 'Leaving counts as a loss, and lowers your rating.');
  await eve.click('#forfeit');

  await eve.shows('#result-title', 'Defeat');
  await dan.shows('#result-title', 'Victory');
  await eve.shows('#result-winners', `${name} won.`);
  const gain = Number(await dan.page.textContent('#rating-1v1')) - 1500;
  const loss = 1500 - Number(await eve.page.textContent('#rating-1v1'));
  assert.ok(gain > 0 && loss > 0, `the winner gained ${gain} and the loser lost ${loss}`);
  await dan.shows('#result-change', `+${gain}`);
  await eve.shows('#result-change', `−${loss}`);

  for (const gunner of [dan, eve]) {
    await gunner.deployedIn('free play');
    assert.equal(await gunner.page.locator('img').count(), 0);
    await gunner.click('#result-close');
    await gunner.shows('#result-title');
  }
});

arenaTest('a party forms by its code and queues together, and refusals show in plain words', async ({ join }) => {
  const [fay, gus] = await Promise.all([join('Fay'), join('Gus')]);
  await gus.submit('#code', 'NOSUCH');
  await gus.shows('#toast', 'There is no such room.');

  await fay.click('#form-party');
  await fay.shows('#party-members li', 'Fay');
  await gus.submit('#code', await fay.page.textContent('#party-code'));
  await fay.shows('#party-members li', 'Fay', 'Gus');
  await gus.click('#queue-2v2');
  await gus.shows('#toast', 'Only the host can do that.');

  await fay.click('#queue-2v2');
  await gus.shows('#queue-mode', 'Finding a 2 v 2…');
  await gus.deployedIn('free play');
  await gus.click('#leave-queue');
  await fay.shows('#queue-mode');
  await fay.shows('#party-members li', 'Fay', 'Gus');
});
