import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { launchBrowser, openProfile } from './browser.js';
import { Player } from './player.js';
import { Server } from './server.js';

/** One world for each test file. A hero's name is unique in it, so no two tests may use the same. */
export const server = new Server();
let browser;
before(async () => (browser = await launchBrowser()));
after(() => Promise.all([browser?.close(), server.discard()]));

/** A test with a fresh browser profile, and so fresh accounts, whose pages must throw nothing. */
export function realmTest(title, body, profileOptions) {
  test(title, async (t) => {
    const errors = [];
    // Drawing is most of a test's cost, and this leaves a quarter of the pixels.
    const profile = await openProfile(browser, errors, { deviceScaleFactor: 0.5, ...profileOptions });
    try {
      if (!server.running) await server.start();
      await body({ t, profile, join: (name) => Player.join(profile, server.url, name) });
      assert.deepEqual(errors, []);
    } catch (error) {
      t.diagnostic(`page errors: ${errors.map(({ stack }) => stack).join('\n')}\nserver output: ${server.output}`);
      throw error;
    } finally {
      await profile.close();
    }
  });
}
