import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { launchBrowser, openProfile } from './browser.js';
import { Player } from './player.js';
import { Server } from './server.js';
import { MockShop } from './shop.js';

export const shop = await MockShop.start();
/** One world for each test file. A hero's name is unique in it, so no two tests may use the same. */
export const server = new Server('realm', ['--endpoints', `shop=${shop.url}`]);
let browser;
before(async () => (browser = await launchBrowser()));
after(() => Promise.all([browser?.close(), server.discard()]));

/** Gives a hero gold, as support staff would. The call commits the hero, and so its score too. */
export async function grant(player, gold) {
  const { hero } = await player.look();
  await server.ctl('call', hero.id, 'GrantGold', JSON.stringify({ gold }));
}

/** A profile's storage that has a player's guest token and nothing else. */
async function storageWithToken(player) {
  const name = `realm.guest.${player.name}`;
  const value = await player.page.evaluate((name) => localStorage.getItem(name), name);
  return { cookies: [], origins: [{ origin: new URL(server.url).origin, localStorage: [{ name, value }] }] };
}

/**
 * A test with a fresh browser profile, and so fresh accounts, whose pages must throw nothing.
 * `switchBrowser` closes a player's tab, and returns the same hero in play in a second browser.
 */
export function realmTest(title, body, profileOptions) {
  test(title, async (t) => {
    const errors = [];
    const profiles = [];
    const addProfile = async (storageState) => {
      // Drawing is most of a test's cost, and this leaves a quarter of the pixels.
      profiles.push(await openProfile(browser, errors, { deviceScaleFactor: 0.5, storageState, ...profileOptions }));
      return profiles.at(-1);
    };

    const profile = await addProfile();
    const join = (name) => Player.join(profile, server.url, name);
    const switchBrowser = async (player) => {
      const second = await addProfile(await storageWithToken(player));
      await player.page.close();
      const moved = await Player.signIn(second, server.url, player.name);
      await moved.resume();
      return moved;
    };

    try {
      if (!server.running) await server.start();
      await body({ t, profile, join, switchBrowser });
      assert.deepEqual(errors, []);
    } catch (error) {
      t.diagnostic(`page errors: ${errors.map(({ stack }) => stack).join('\n')}\nserver output: ${server.output}`);
      throw error;
    } finally {
      for (const opened of profiles) await opened.close();
    }
  });
}
