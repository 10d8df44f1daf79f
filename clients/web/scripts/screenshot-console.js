// Makes docs/images/console.png from a real server: the map, just after a cell has moved.
import { fileURLToPath } from 'node:url';
import { Operator } from '../test/console/operator.js';
import { World } from '../test/console/world.js';
import { launchBrowser } from '../test/support/browser.js';
import { until } from '../test/support/until.js';

const PICTURE = fileURLToPath(new URL('../../../docs/images/console.png', import.meta.url));
const SPACE = 'cell/frontier';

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
  const { name, owner } = (await world.cellsOf(SPACE)).at(-1);
  await world.api('move', { shard: name });
  await operator.sees(`from ${owner}`);
  await page.screenshot({ path: PICTURE });
  if (operator.errors.length > 0) throw operator.errors[0];
  console.log(`wrote ${PICTURE}`);
} finally {
  await browser.close();
  await world.discard();
}
