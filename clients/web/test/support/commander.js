import { until } from './until.js';

/** One who plays Skirmish in a tab, with the mouse and the keys. It never writes to the page's state. */
export class Commander {
  /** How many `Order` calls each of the page's WebSockets has sent, in the order of their opening. */
  orders = [];
  #sent = [];

  static async join(profile, url, name) {
    const commander = new Commander(await profile.newPage());
    await commander.page.goto(url);
    await commander.submit('#nickname', name);
    await commander.shows('#own-name', name);
    return commander;
  }

  constructor(page) {
    this.page = page;
    page.on('websocket', (socket) => {
      const index = this.orders.push(0) - 1;
      socket.on('framesent', ({ payload }) => {
        this.orders[index] += Number(payload.includes('Order'));
        this.#sent.push(payload);
      });
    });
  }

  /** How many calls of this name the page has sent. One that a resume sends again counts again. */
  callsOf(name) {
    return this.#sent.filter((payload) => payload.includes(name)).length;
  }

  async submit(selector, text) {
    await this.lobbyIsFree();
    await this.page.fill(selector, text);
    // Stands for the typing, which `fill` skips. With no other key between them, two Enters are one gesture.
    await this.page.press(selector, 'End');
    await this.page.press(selector, 'Enter');
  }

  lobbyIsFree() {
    return this.page.waitForSelector('#lobby:not(.busy)', { state: 'attached' });
  }

  /** The texts of a selector's visible matches, without the invisible isolates around names. */
  async texts(selector) {
    const texts = await this.page.locator(selector).filter({ visible: true }).allTextContents();
    return texts.map((text) => text.replaceAll(/[\u2068\u2069]/g, ''));
  }

  /** Waits until the visible matches of a selector have just these texts. */
  async shows(selector, ...texts) {
    const wanted = JSON.stringify(texts);
    await until(`${selector} to show ${wanted}`, async () => JSON.stringify(await this.texts(selector)) === wanted);
  }

  /** Clicks once it is there, without the frames that Playwright would spend on seeing it stand still. */
  async click(selector) {
    const target = this.page.locator(selector);
    await until(`${selector} to be ready`, async () => (await target.isVisible()) && target.isEnabled());
    await this.lobbyIsFree();
    await target.click({ force: true });
  }

  /** Joins a room from the list's first page, and gets ready. */
  async enterRoom(name) {
    await this.click(`#rooms li:has-text("${name}") button`);
    await this.click('#ready');
  }

  look() {
    return this.page.evaluate(async () => {
      const battle = (await import(new URL('main.js', location.href))).session?.battle;
      if (!battle) return undefined;
      const bodies = [...battle.actors.values()].map((actor) => ({
        id: actor.id,
        kind: actor.kind,
        x: actor.x,
        z: actor.z,
        health: actor.hp / actor.hpMax,
        swing: actor.swing,
        own: actor.seat === battle.seat,
        foe: battle.isFoe(actor),
        piloted: battle.isPiloted(actor),
      }));
      return { id: battle.id, supply: battle.supply, bodies, army: bodies.filter(({ own }) => own) };
    });
  }

  /** Waits for a view of the battle that satisfies `probe`, and returns that. */
  sees(what, probe) {
    return until(what, async () => {
      const view = await this.look();
      return view && probe(view) && view;
    });
  }

  /** @param {string} keys One for each recruit. */
  async recruit(keys) {
    const before = await this.sees('the battle to begin', ({ supply }) => supply > 0);
    await this.page.keyboard.type(keys);
    return this.sees('the recruits', ({ army }) => army.length === before.army.length + keys.length);
  }

  async pointAt({ x, z }) {
    const box = await this.page.locator('#field').boundingBox();
    await this.page.mouse.move(box.x + (x / 48) * box.width, box.y + (z / 32) * box.height);
  }

  async clickAt(point, button = 'left') {
    await this.pointAt(point);
    await this.page.mouse.down({ button });
    await this.page.mouse.up({ button });
  }

  async drag(from, to) {
    await this.pointAt(from);
    await this.page.mouse.down();
    await this.pointAt(to);
    await this.page.mouse.up();
  }

  /** Presses a button that asks "Sure?", and presses it again. */
  async confirm(selector) {
    await this.click(selector);
    await this.shows(selector, 'Sure?');
    await this.click(selector);
  }

  surrender() {
    return this.confirm('#surrender');
  }
}
