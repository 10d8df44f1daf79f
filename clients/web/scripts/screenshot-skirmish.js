// Makes docs/images/skirmish.png from a real server: a player and a computer against two computers.
import { writeFile } from 'node:fs/promises';
import { launchBrowser, openProfile } from '../test/support/browser.js';
import { Commander } from '../test/support/commander.js';
import { Server } from '../test/support/server.js';
import { until } from '../test/support/until.js';

const PICTURE = new URL('../../../docs/images/skirmish.png', import.meta.url);
/** The computers' first waves have met by then. */
const PLAY_MS = 32_000;

/** Blows, and figures of both sides that stand clear of each other, make a picture. */
function appeal({ bodies, army }) {
  const units = bodies.filter(({ kind }) => kind === 'Unit');
  const clear = units.filter((a) => units.every((b) => a === b || Math.hypot(a.x - b.x, a.z - b.z) > 1));
  const foes = units.filter(({ foe }) => foe).length;
  return clear.length + army.length + foes + 2 * units.filter(({ swing }) => swing > 0).length;
}

const server = new Server('skirmish');
const browser = await launchBrowser();
try {
  await server.start();
  const errors = [];
  const profile = await openProfile(browser, errors, { viewport: { width: 1428, height: 810 } });
  const aria = await Commander.join(profile, server.url, 'Aria');
  await aria.page.selectOption('#new-capacity', '4');
  await aria.submit('#new-name', 'Twin Lakes');
  for (const open of [2, 1, 0]) {
    await aria.click('#add-computer');
    await aria.shows('#seats .empty', ...Array(open).fill('Open seat'));
  }
  await aria.click('#start');
  await aria.recruit('3222111');
  const endMs = performance.now() + PLAY_MS;
  await aria.sees('supply for more', ({ supply }) => supply >= 15);
  await aria.recruit('32211');
  await aria.page.keyboard.type('ea');
  await aria.clickAt({ x: 29, z: 16 });
  await aria.page.mouse.move(0, 0);

  let best = { score: -1 };
  await until('the fight to pass', async () => {
    const score = appeal(await aria.look());
    if (score > best.score) best = { score, picture: await aria.page.screenshot() };
    return performance.now() > endMs;
  });
  if (errors.length > 0) throw errors[0];
  await writeFile(PICTURE, best.picture);
  console.log(`wrote ${PICTURE.pathname}`);
} finally {
  await browser.close();
  await server.discard();
}
