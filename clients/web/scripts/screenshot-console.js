// Makes docs/images/console.png from a real server: the map, just after a cell has moved.
import { fileURLToPath } from 'node:url';
import { Operator } from '../test/console/operator.js';
import { World } from '../test/console/world.js';
import { launchBrowser } from '../test/support/browser.js';
import { until } from '../test/support/until.js';

const PICTURE = fileURLToPath(new URL('../../../docs/images/console.png', import.meta.url));
const SPACE = 'cell/frontier';

/** While borders move, the map can show a gap between cells, which would spoil the picture. */
function haveNoGap(cells) {
  const boxes = cells.map((cell) => cell.getBoundingClientRect());
  const extent = (from, to) => Math.max(...boxes.map((it) => it[to])) - Math.min(...boxes.map((it) => it[from]));
  const covered = boxes.reduce((total, { width, height }) => total + width * height, 0);
  return Math.abs(covered / (extent('left', 'right') * extent('top', 'bottom')) - 1) < 0.02;
}

const world = new World();
const browser = await launchBrowser();
try {
  await world.start(2);
  world.addBots('roam', 24);
  const options = { viewport: { width: 1440, height: 860 }, colorScheme: 'dark' };
  const operator = await Operator.arrive(browser, world.admin, options);
  const { page } = operator;
  await page.goto(`${world.admin}#${new URLSearchParams({ token: world.token })}`);
  await page.getByRole('button', { name: 'frontier' }).click();
  await page.mouse.move(0, 0);
  await until(
    'the frontier to fill and settle',
    async () => {
      const isFull = await page.getByText(/6 cells on 3 pods.* (1[2-9]|2\d) players/).isVisible();
      return isFull && (await page.locator('.cell.changed').count()) === 0;
    },
    150_000,
  );
  await until('a move that shows on a map with no gap', async () => {
    const { name, owner } = (await world.cellsOf(SPACE)).at(-1);
    await world.api('move', { shard: name });
    await operator.sees(`from ${owner}`);
    return page.locator('.cell').evaluateAll(haveNoGap);
  });
  await page.screenshot({ path: PICTURE });
  if (operator.errors.length > 0) throw operator.errors[0];
  console.log(`wrote ${PICTURE}`);
} finally {
  await browser.close();
  await world.discard();
}
