// Makes docs/images/arena.png from a real server: one player in free play, who waits for a ranked match.
import { writeFile } from 'node:fs/promises';
import { launchBrowser } from '../test/support/browser.js';
import { Gunner, SLOW_NETWORK, openArenaProfile } from '../test/support/gunner.js';
import { Server } from '../test/support/server.js';

const PICTURE = new URL('../../../docs/images/arena.png', import.meta.url);

/** Runs in the page. Stops its frames at the first that has a blast, a tracer, and a kill in the feed. */
function freezeAtAGoodMoment({ session }) {
  return new Promise(function watch(resolve) {
    const { effects, own, actors } = session.scene;
    const isAged = (wanted, fromMs, toMs) =>
      effects.playing.some(({ name, bornAtMs }) => {
        const ageMs = performance.now() - bornAtMs;
        return name === wanted && ageMs >= fromMs && ageMs <= toMs;
      });
    const living = [...actors.values()].filter(({ isAlive }) => isAlive);
    const isBusy = own.isAlive && own.kills > 0 && living.length >= 4 && document.querySelector('#feed li');

    if (isBusy && isAged('blast', 40, 200) && isAged('tracer', 0, 50)) {
      window.requestAnimationFrame = () => resolve();
    } else {
      requestAnimationFrame(() => watch(resolve));
    }
  });
}

const server = new Server('arena', SLOW_NETWORK);
const browser = await launchBrowser();
try {
  await server.start();
  const errors = [];
  const profile = await openArenaProfile(browser, errors, { viewport: { width: 1280, height: 720 } });
  const aria = await Gunner.join(profile, server.url, 'Aria');
  await aria.click('#queue-1v1');
  await aria.trackFoes();
  await aria.holdRifle();
  await aria.page.keyboard.down('Space');

  await aria.inPage(freezeAtAGoodMoment);
  if (errors.length > 0) throw new Error(errors[0]);
  await writeFile(PICTURE, await aria.page.screenshot());
  console.log(`wrote ${PICTURE.pathname}`);
} finally {
  await browser.close();
  await server.discard();
}
