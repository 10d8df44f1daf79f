import assert from 'node:assert/strict';
import { test } from 'node:test';
import { launchBrowser, openProfile } from './support/browser.js';
import { Player, distance } from './support/player.js';
import { Server, cellmesh } from './support/server.js';
import { until } from './support/until.js';

// With CELLMESH_PICTURE=FILE it also makes docs/images/frontier.png.
test('a hero plays on in the Frontier while that splits, and can be shown its cells', async (t) => {
  const server = new Server('realm', ['--split-above', '0', '--cells-per-pod', '4']);
  const browser = await launchBrowser();
  t.after(() => Promise.all([browser.close(), server.discard()]));
  await server.start();
  const errors = [];
  const profile = await openProfile(browser, errors, { viewport: { width: 1440, height: 810 } });
  const player = await Player.join(profile, server.url, 'Aria');
  const gate = `ws://${new URL(server.url).host}/ws`;
  const bots = cellmesh(['bots', '--gate', gate, '--scenario', 'roam', '--players', '20', '--seconds', '120']);
  t.after(() => bots.child.kill());
  const waystone = await until('the waystone', () => player.nearest((actor) => actor.kind === 'Waystone'));
  await player.insist(waystone, (view) => view.space === 'frontier');

  const cells = () =>
    player.page.evaluate(async () => (await import('/main.js')).session.scene.zone.get('Survey', 'cells'));
  await until('four cells', async () => (await cells()).filter(({ pod }) => pod === 'game-cell').length === 4);
  const corner = () =>
    player.page.evaluate(() =>
      String(document.querySelector('#minimap').getContext('2d').getImageData(20, 20, 1, 1).data),
    );
  const plain = await corner();
  await player.page.check('#show-cells');
  await until('the cells to be drawn', async () => (await corner()) !== plain);
  if (process.env.CELLMESH_PICTURE) {
    const { hero } = await player.look();
    const plots = await cells();
    const border = (axis) => plots.map(({ min }) => min[axis]).find((at) => at > 0) ?? hero[axis];
    const goal = { x: border('x') - 3, z: border('z') - 1 };
    for (let walks = 0; walks < 12 && distance(await player.walkTo(goal), goal) > 3; walks++);
    await player.page.screenshot({ path: process.env.CELLMESH_PICTURE });
  }

  await until('the bots to play', () => bots.output.includes('20/20 playing'));
  bots.child.kill('SIGTERM');
  await until('the bots to end', () => bots.exit !== undefined);
  assert.equal(bots.exit, 0, bots.output);
  assert.deepEqual(errors, []);
});
