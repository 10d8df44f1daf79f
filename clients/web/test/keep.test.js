// Plays Keep's page in Chromium, under a path prefix.
import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { launchBrowser, openProfile } from './support/browser.js';
import { serveUnder } from './support/prefix.js';
import { Server } from './support/server.js';
import { until } from './support/until.js';

const NAME = '<img src=x onerror=alert(1)>';
const ON_BRIDGE = { x: 39, y: 3, z: 25 };
const WALL = { x: 38.5, y: 3, z: 22.5 };
const CHEST_UNDER_BRIDGE = { x: 38.5, y: 0, z: 22.5 };

const server = new Server('keep');
let browser;
before(async () => ([browser] = await Promise.all([launchBrowser(), server.start()])));
after(() => Promise.all([browser?.close(), server.discard()]));

const distance = (a, b) => Math.hypot(a.x - b.x, a.y - b.y, a.z - b.z);

/** What the page draws, or undefined until it draws the own settler. */
function look(page) {
  return page.evaluate(async () => {
    const scene = (await import(new URL('main.js', location.href))).session?.scene;
    if (!scene?.own) return undefined;
    const buildings = scene.buildings.map(({ design, box: { min }, wood }) => {
      return `${design} at ${min.x} ${Math.round(min.y)} ${min.z} with ${wood}`;
    });
    return { id: scene.own.id, at: scene.own.at, buildings: buildings.sort() };
  });
}

/** Waits for a view that satisfies `probe`, and returns that view. */
function sees(page, what, probe = () => true) {
  return until(what, async () => {
    const view = await look(page);
    return view && probe(view) && view;
  });
}

function shows(page, selector, text) {
  return until(`${selector} to show ${text}`, async () => (await page.textContent(selector)) === text);
}

/** Clicks where a point of the world is drawn. */
async function clickAt(page, point, modifiers = []) {
  const position = await page.evaluate(async (point) => {
    const { renderer } = await import(new URL('main.js', location.href));
    return renderer.camera.toPixel(point);
  }, point);
  await page.click('#yard', { position, modifiers });
}

test('a settler climbs the bridge, builds on it and under it, and finds all that after a reload', async (t) => {
  const errors = [];
  const options = { viewport: { width: 1000, height: 640 }, deviceScaleFactor: 0.5 };
  const profile = await openProfile(browser, errors, options);
  t.after(() => profile.close());
  const page = await profile.newPage();
  await page.goto(await serveUnder('/games/keep/', server, t));
  await page.fill('#nickname', NAME);
  await page.press('#nickname', 'Enter');
  await shows(page, '#own-name', NAME);

  await clickAt(page, ON_BRIDGE);
  await sees(page, 'to stand on the bridge', ({ at }) => distance(at, ON_BRIDGE) < 1);

  await page.click('#tool-wall');
  await clickAt(page, WALL);
  await shows(page, '#own-wood', '48');
  await clickAt(page, WALL);
  await shows(page, '#toast', 'Something is built there already.');

  await page.keyboard.press('3');
  await clickAt(page, CHEST_UNDER_BRIDGE, ['Shift']);
  await sees(page, 'the chest', ({ buildings }) => buildings.length === 2);
  await page.keyboard.press('1');
  await clickAt(page, CHEST_UNDER_BRIDGE, ['Shift']);
  await shows(page, '#chest-title', `${NAME}’s chest`);
  await page.fill('#amount', '12');
  await page.click('#stash');
  await shows(page, '#chest-wood', '12');
  await page.fill('#amount', '2');
  await page.click('#fetch');
  await shows(page, '#chest-wood', '10');
  await page.click('#gate');
  await shows(page, '#gate', 'Open the gate');
  assert.equal(await page.locator('img').count(), 0);

  const { id } = await look(page);
  await page.reload();
  const reloaded = await sees(page, 'both buildings', ({ buildings }) => buildings.length === 2);
  assert.equal(reloaded.id, id);
  assert.ok(distance(reloaded.at, ON_BRIDGE) < 2);
  assert.deepEqual(reloaded.buildings, ['Chest at 38 0 22 with 10', 'Wall at 38 3 22 with 0']);
  await shows(page, '#own-wood', '33');
  await shows(page, '#gate', 'Open the gate');

  await page.click('#tool-demolish');
  await clickAt(page, CHEST_UNDER_BRIDGE, ['Shift']);
  await shows(page, '#toast', 'Empty the chest first.');
  await clickAt(page, WALL);
  await sees(page, 'the wall to go', ({ buildings }) => buildings.length === 1);
  assert.deepEqual(errors, []);
});
