import { isDeepStrictEqual } from 'node:util';
import { until } from './until.js';

export const distance = (a, b) => Math.hypot(a.x - b.x, a.z - b.z);

/** Plays realm in one tab. It reads the page's state to aim, and acts by mouse and keyboard alone. */
export class Player {
  #sent = [];

  constructor(page, name) {
    this.page = page;
    this.name = name;
    page.on('websocket', (socket) => socket.on('framesent', ({ payload }) => this.#sent.push(payload)));
  }

  /** How many calls of this name the page has sent. One that a resume sends again counts again. */
  callsOf(name) {
    return this.#sent.filter((payload) => payload.includes(name)).length;
  }

  /** Opens a tab, and signs in. */
  static async signIn(context, url, name) {
    const player = new Player(await context.newPage(), name);
    await player.page.goto(url);
    await player.page.fill('#login-name', name);
    await player.page.click('#login button');
    return player;
  }

  /** Signs in, and plays a new hero of the same name. */
  static async join(context, url, name) {
    const player = await Player.signIn(context, url, name);
    await player.create(name);
    await player.play(name);
    return player;
  }

  async create(hero, hue = 210) {
    await this.page.fill('#create-name', hero);
    await this.page.fill('#create-hue', String(hue));
    await this.page.click('#create button');
  }

  card(hero) {
    return this.page.locator('#cards li').filter({ has: this.page.getByText(hero, { exact: true }) });
  }

  async play(hero) {
    await this.card(hero).getByText('Play').click();
    await this.page.waitForSelector('#hud');
  }

  /** Plays on after the server has restarted, whether or not the game is still keeping the hero's place. */
  resume() {
    return until(`${this.name} to be back`, async () => {
      const card = this.card(this.name);
      if (await card.isVisible()) await this.play(this.name);
      return this.page.isVisible('#hud');
    });
  }

  async retire() {
    await this.page.click('#retire');
    await this.page.waitForSelector('#roster');
  }

  async open(drawer) {
    if (!(await this.page.isVisible(`#${drawer}`))) await this.page.click(`#open-${drawer}`);
  }

  /** Reloads the page, and opens a drawer once the hero is back. */
  async reloadInto(drawer) {
    await this.page.reload();
    await this.page.waitForSelector('#hud');
    await this.open(drawer);
  }

  /** The tiles of the bag whose names start so, at any depth. */
  tiles(name) {
    return this.page.locator(`#items .tile[title^="${name}"]`);
  }

  async equip(sort) {
    await this.open('bag');
    await this.tiles(sort).first().click();
    await this.page.click('#use');
    await this.page.waitForSelector(`button.slot:has-text("${sort}")`);
    await this.page.keyboard.press('Escape');
  }

  /** `how` is 'found' or 'join'. */
  async enlist(how, guild) {
    await this.open('guild');
    await this.page.fill('#guild-name', guild);
    await this.page.click(`#${how}-guild`);
    await this.shows('#guild-title', guild);
  }

  /** Fills in a letter, and does not send it. */
  async write({ to, text = '', gold = '', item = 'Nothing' }) {
    await this.open('mail');
    await this.page.click('#write');
    await this.page.fill('#mail-to', to);
    await this.page.fill('#mail-text', text);
    await this.page.fill('#mail-gold', String(gold));
    await this.page.selectOption('#mail-item', { label: item });
  }

  /** What the page is drawing. `screen` is the middle of a figure, if a click there would reach the canvas. */
  look() {
    return until(`${this.name} to be in a zone`, () =>
      this.page.evaluate(async () => {
        const { session, camera } = await import('./main.js');
        const { scene, client } = session ?? {};
        if (!scene?.hero || !scene.terrain || document.getElementById('hud').hidden) return undefined;
        const uncovered = (x, y) => document.elementFromPoint(x, y)?.id === 'world';
        const describe = (actor) => {
          const { x, y } = camera.toScreen(actor.x, actor.z - actor.size.height / 80);
          return {
            id: actor.replica.id,
            kind: actor.kind,
            x: actor.x,
            z: actor.z,
            name: actor.text('Look', 'name'),
            hue: actor.number('Look', 'hue'),
            weapon: actor.outfit.Weapon?.sort,
            guild: actor.text('Badge', 'guild'),
            doing: actor.text('Errand', 'doing'),
            health: actor.health,
            target: actor.text('Fighter', 'target'),
            gold: actor.number('Coins', 'gold') + actor.number('Purse', 'gold'),
            to: actor.text('Gateway', 'to'),
            title: actor.text('Gateway', 'title'),
            screen: uncovered(x, y) ? { x, y } : undefined,
          };
        };
        const others = [...scene.actors.values()].filter((actor) => actor !== scene.hero && actor.leftMs === undefined);
        const { width, height } = scene.terrain;
        const { name: space, entity: instance } = client.space;
        return { space, instance, width, height, hero: describe(scene.hero), others: others.map(describe) };
      }),
    );
  }

  async nearest(matches) {
    const { hero, others } = await this.look();
    return others.filter(matches).sort((a, b) => distance(a, hero) - distance(b, hero))[0];
  }

  /** Waits until another hero is in view and `matches`. */
  sees(other, matches) {
    return until(`${this.name} to see ${other.name} with ${matches}`, () =>
      this.nearest((actor) => actor.name === other.name && matches(actor)),
    );
  }

  /** Clicks the bare ground on the screen that is nearest to `goal` and can be walked to. Returns that place. */
  async clickGround(goal) {
    const spot = await this.page.evaluate(async (goal) => {
      const { session, camera } = await import('./main.js');
      const { terrain, hero, actors } = session.scene;
      const reached = new Map([['start', { x: Math.floor(hero.x) + 0.5, z: Math.floor(hero.z) + 0.5 }]]);
      for (const { x, z } of reached.values()) {
        for (const next of [
          { x: x + 1, z },
          { x: x - 1, z },
          { x, z: z + 1 },
          { x, z: z - 1 },
        ]) {
          if (terrain.isOpen(next.x, next.z)) reached.set(`${next.x} ${next.z}`, next);
        }
      }
      const clickable = [...actors.values()].filter(({ kind }) => kind !== 'Hero');
      const far = ({ x, z }) => Math.hypot(x - goal.x, z - goal.z);
      return [...reached.values()]
        .map((place) => ({ ...place, screen: camera.toScreen(place.x, place.z) }))
        .filter(({ screen: { x, y } }) => document.elementFromPoint(x, y)?.id === 'world')
        .filter(({ x, z }) => clickable.every((actor) => actor.distanceTo(x, z) > 2))
        .sort((a, b) => far(a) - far(b))[0];
    }, goal);
    await this.page.mouse.click(spot.screen.x, spot.screen.y);
    return { x: spot.x, z: spot.z };
  }

  /** Clicks an entity, or walks towards it while it is off the screen. */
  async clickOn(entity) {
    if (entity.screen) await this.page.mouse.click(entity.screen.x, entity.screen.y);
    else await this.clickGround(entity);
  }

  /** Walks to about `goal`, and returns where the hero stands. */
  async walkTo(goal) {
    await this.standStill();
    const spot = await this.clickGround(goal);
    await until(
      `${this.name} to reach ${spot.x}, ${spot.z}`,
      async () => distance((await this.look()).hero, spot) < 0.2,
    );
    return this.standStill();
  }

  standStill() {
    return until(`${this.name} to stand still`, async () => {
      const before = (await this.look()).hero;
      await this.page.evaluate(async () => {
        for (let frame = 0; frame < 3; frame++) await new Promise(requestAnimationFrame);
      });
      const { hero } = await this.look();
      return distance(before, hero) === 0 && { x: hero.x, z: hero.z };
    });
  }

  /** Fights the nearest monster until one drops its gold, and returns that loot. */
  slay() {
    return until(`${this.name} to slay a monster`, async () => {
      const { hero } = await this.look();
      const loot = await this.nearest((other) => other.kind === 'Loot' && distance(other, hero) < 4);
      const monster = await this.nearest(({ kind }) => kind === 'Monster');
      if (!loot && !hero.target && monster) await this.clickOn(monster);
      return loot;
    });
  }

  /** Clicks an entity until `done`: a monster may step in front of it, and take the click. */
  insist(entity, done) {
    let clickedMs = -Infinity;
    return until(`${this.name} to use the ${entity.kind}`, async () => {
      const view = await this.look();
      const current = view.others.find(({ id }) => id === entity.id);
      if (done(view)) return view;
      if (current && performance.now() - clickedMs > 1000) {
        await this.clickOn(current);
        clickedMs = performance.now();
      }
      return undefined;
    });
  }

  /** Waits for the elements that match to hold exactly these texts. */
  lists(selector, texts) {
    return until(`${selector} to list ${texts}`, async () =>
      isDeepStrictEqual(await this.page.locator(selector).allTextContents(), texts),
    );
  }

  /** Waits for an element of the page to hold exactly this text. */
  shows(selector, text) {
    return until(`${selector} to show "${text}"`, async () => (await this.page.textContent(selector)) === text);
  }
}
