// Loads the page that `cellmesh new` copies, in Chromium and under a path prefix.
import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { fileURLToPath } from 'node:url';
import { launchBrowser, openProfile } from './support/browser.js';
import { serveUnder } from './support/prefix.js';
import { Server } from './support/server.js';

process.env.CELLMESH_WEB_ROOT = fileURLToPath(new URL('../starter', import.meta.url));

// The starter's game is not built into `cellmesh`. Keep stands in, because it also puts a player in a space at login.
const server = new Server('keep');
let browser;
before(async () => ([browser] = await Promise.all([launchBrowser(), server.start()])));
after(() => Promise.all([browser?.close(), server.discard()]));

test('under a path prefix, the starter page logs in and draws its player', async (t) => {
  const errors = [];
  const profile = await openProfile(browser, errors);
  t.after(() => profile.close());
  const page = await profile.newPage();
  await page.goto(await serveUnder('/games/mygame/', server, t));

  // The purse is filled in by the first frame that has the player's position.
  await page.waitForSelector('#purse:text("0 gold")');
  assert.equal(await page.textContent('#status'), 'Click to run. Space strikes a monster that is near.');
  assert.deepEqual(errors, []);
});
