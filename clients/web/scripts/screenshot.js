// Makes docs/images/realm.png from a real server, with bots playing around the hero.
import { mkdir, writeFile } from 'node:fs/promises';
import { launchBrowser, openProfile } from '../test/support/browser.js';
import { Player, distance } from '../test/support/player.js';
import { Server, cellmesh } from '../test/support/server.js';
import { until } from '../test/support/until.js';

const PICTURE = new URL('../../../docs/images/realm.png', import.meta.url);

/** Beside the meadow's crossroads and its stairs. */
const STAGE = { x: 31, z: 16 };

/** Figures that stand clear of each other, a gateway and a fight make a picture. */
function appeal({ hero, others }) {
  const shown = others.filter(({ screen }) => screen?.y > 90 && screen.y < 740);
  const clear = shown.filter((one) => [hero, ...shown].every((other) => other === one || distance(one, other) > 0.8));
  const fighting = clear.some((other) => other.id === hero.target && other.health < 1 && distance(other, hero) < 2);
  const heroes = clear.filter(({ kind }) => kind === 'Hero').length;
  return clear.length + heroes + (clear.some(({ kind }) => kind === 'Stairs') ? 6 : 0) + (fighting ? 6 : 0);
}

const server = new Server();
const browser = await launchBrowser();
let bots;
try {
  await server.start();
  const errors = [];
  const profile = await openProfile(browser, errors, { viewport: { width: 1440, height: 810 } });
  const player = await Player.join(profile, server.url, 'Aria');
  await player.equip('Sword');
  await player.enlist('found', 'Night Owls');
  await player.page.keyboard.press('Escape');
  await player.insist(await player.slay(), ({ hero }) => hero.gold > 0);
  await player.walkTo(STAGE);
  await player.open('bag');

  const gate = `ws://${new URL(server.url).host}/ws`;
  bots = cellmesh(['bots', '--gate', gate, '--scenario', 'realm', '--players', '40', '--seconds', '30']);
  let best = { score: -1 };
  await until('the bots to finish', async () => {
    const view = await player.look();
    const score = appeal(view);
    if (score > best.score) best = { score, picture: await player.page.screenshot() };
    const crowded = view.others.some(({ kind, screen }) => kind === 'Hero' && screen);
    const [monster] = view.others
      .filter(({ kind }) => kind === 'Monster')
      .sort((a, b) => distance(a, STAGE) - distance(b, STAGE));
    if (crowded && !view.hero.target) {
      if (monster && distance(monster, STAGE) < 6) await player.clickOn(monster);
      else if (distance(view.hero, STAGE) > 2) await player.clickGround(STAGE);
      await player.page.mouse.move(0, 0);
    }
    return bots.exit !== undefined;
  });
  if (bots.exit !== 0) throw new Error(`the bots ended with ${bots.exit}:\n${bots.output}`);
  if (errors.length > 0) throw errors[0];
  await mkdir(new URL('.', PICTURE), { recursive: true });
  await writeFile(PICTURE, best.picture);
  console.log(`wrote ${PICTURE.pathname}`);
} finally {
  bots?.child.kill();
  await browser.close();
  await server.discard();
}
