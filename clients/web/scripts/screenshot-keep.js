// Makes docs/images/keep.png from a real server: one settler builds, one is on the bridge, and one is under it.
import { writeFile } from 'node:fs/promises';
import { launchBrowser, openProfile } from '../test/support/browser.js';
import { Server } from '../test/support/server.js';
import { until } from '../test/support/until.js';

const PICTURE = new URL('../../../docs/images/keep.png', import.meta.url);

async function join(profile, name, to) {
  const page = await profile.newPage();
  await page.goto(server.url);
  await page.fill('#nickname', name);
  await page.press('#nickname', 'Enter');
  await page.locator('#own-name').getByText(name).waitFor();

  await call(page, 'WalkTo', { to });
  const hasArrived = async ({ x, y, z }) => {
    const { at } = (await import('/main.js')).session.scene.own;
    return Math.hypot(at.x - x, at.y - y, at.z - z) < 1;
  };
  await until(`${name} to arrive`, () => page.evaluate(hasArrived, to));
  return page;
}

function call(page, name, args) {
  const inPage = async ({ name, args }) => (await import('/main.js')).session.client.call(name, args);
  return page.evaluate(inPage, { name, args });
}

async function pointAt(page, point) {
  const { x, y } = await page.evaluate(async (at) => (await import('/main.js')).renderer.camera.toPixel(at), point);
  await page.mouse.move(x, y);
}

const onGround = (x, z) => ({ x: x + 0.5, y: 0, z: z + 0.5 });

const server = new Server('keep');
const browser = await launchBrowser();
try {
  await server.start();
  const errors = [];
  const small = await openProfile(browser, errors, { deviceScaleFactor: 0.25 });
  const large = await openProfile(browser, errors, { viewport: { width: 1280, height: 720 } });
  const [aria] = await Promise.all([
    join(large, 'Aria', onGround(26, 27)),
    join(small, 'Bram', { x: 39, y: 3, z: 25 }),
    join(small, 'Cleo', onGround(37, 14)),
  ]);

  for (let along = 0; along < 5; along++) {
    await call(aria, 'Build', { design: 'Wall', at: onGround(22 + along, 22) });
    await call(aria, 'Build', { design: 'Wall', at: onGround(22, 23 + along) });
  }
  const chest = await call(aria, 'Build', { design: 'Chest', at: onGround(24, 24) });
  await call(aria, 'Stash', { chest, wood: 12 });
  await pointAt(aria, onGround(24, 24));
  await aria.mouse.down();
  await aria.mouse.up();
  await aria.locator('#chest-wood').getByText('12').waitFor();
  await pointAt(aria, onGround(26, 32));
  await aria.keyboard.press('3');
  await aria.waitForSelector('#tool-chest[aria-pressed=true]');

  if (errors.length > 0) throw errors[0];
  await writeFile(PICTURE, await aria.screenshot());
  console.log(`wrote ${PICTURE.pathname}`);
} finally {
  await browser.close();
  await server.discard();
}
