import { until } from './until.js';

/** The flags that give `cellmesh dev` the network that Arena is made for. */
export const SLOW_NETWORK = ['--latency-ms', '150', '--jitter-ms', '20'];

/**
 * A browser profile for Arena. Unlike those of the other games it draws at the full rate, because the page sends its
 * inputs from its frames. What its pages throw, or log as an error or a warning, is added to `errors`.
 */
export async function openArenaProfile(browser, errors, options) {
  const context = await browser.newContext(options);
  context.setDefaultTimeout(60_000);
  context.on('weberror', (event) => errors.push(event.error().stack));
  context.on('console', (message) => {
    if (['error', 'warning'].includes(message.type())) errors.push(message.text());
  });
  return context;
}

/** One who plays Arena in a tab, with the mouse and the keys. It never writes to the page's state. */
export class Gunner {
  static async join(profile, url, name) {
    const gunner = new Gunner(await profile.newPage());
    await gunner.page.goto(url);
    await gunner.submit('#nickname', name);
    await gunner.deployedIn('free play');
    return gunner;
  }

  constructor(page) {
    this.page = page;
  }

  /** Runs `probe` in the page, with the exports of `main.js` as its first argument. */
  async inPage(probe, argument) {
    const main = await this.page.evaluateHandle(() => import(new URL('main.js', location.href)));
    try {
      return await main.evaluate(probe, argument);
    } finally {
      await main.dispose();
    }
  }

  async submit(selector, text) {
    await this.#lobbyIsFree();
    await this.page.fill(selector, text);
    // Stands for the typing, which `fill` skips. With no other key between them, two Enters are one gesture.
    await this.page.press(selector, 'End');
    await this.page.press(selector, 'Enter');
  }

  async click(selector) {
    await this.#lobbyIsFree();
    await this.page.click(selector);
  }

  /** Waits until the visible matches of a selector have just these texts. */
  async shows(selector, ...texts) {
    const found = () => this.page.locator(selector).filter({ visible: true }).allTextContents();
    const wanted = JSON.stringify(texts);
    await until(`${selector} to show ${wanted}`, async () => JSON.stringify(await found()) === wanted);
  }

  /** The own fighter: where it is drawn, and where the server last had it. */
  look() {
    return this.inPage(({ session }) => {
      const own = session?.scene?.own;
      if (!own) return undefined;
      const { space, player } = session.client;
      const { id, isAlive, colour, x, z } = own;
      return { id, space: space.name, isAlive, colour, drawn: { x, z }, confirmed: player.position };
    });
  }

  /** Waits for a view that satisfies `probe`, and returns that view. */
  sees(what, probe) {
    return until(what, async () => {
      const view = await this.look();
      return view && probe(view) && view;
    });
  }

  deployedIn(template) {
    return this.sees(`to be deployed in ${template}`, ({ space, isAlive }) => space === template && isAlive);
  }

  /**
   * From now on, keeps the mouse on the nearest foe in sight. The events are made in the page, because Playwright's
   * would come too late to follow a foe who runs.
   */
  trackFoes() {
    return this.inPage(async ({ session, renderer }) => {
      const { bearing, castRay } = await import(new URL('geometry.js', location.href));

      function track() {
        requestAnimationFrame(track);
        const { scene } = session;
        const own = scene?.own;
        if (!own) return;

        const distanceTo = ({ x, z }) => Math.hypot(x - own.x, z - own.z);
        const isInSight = (foe) => castRay(own, bearing(own, foe), scene.tuning.range, scene.walls, [foe]).target;
        const [foe] = scene.foes.filter(isInSight).sort((a, b) => distanceTo(a) - distanceTo(b));
        if (!foe) return;

        const { scale, left, top } = renderer.camera;
        const box = renderer.canvas.getBoundingClientRect();
        const pointer = { clientX: box.left + left + foe.x * scale, clientY: box.top + top + foe.z * scale };
        dispatchEvent(new MouseEvent('mousemove', pointer));
      }
      track();
    });
  }

  async holdRifle() {
    const box = await this.page.locator('#field').boundingBox();
    await this.page.mouse.move(box.x + box.width / 2, box.y + box.height * 0.7);
    await this.page.mouse.down();
  }

  #lobbyIsFree() {
    return this.page.waitForSelector('#lobby:not(.busy)', { state: 'attached' });
  }
}
