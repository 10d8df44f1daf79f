// The console makes no change twice, and none that the operator has not meant.
import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { Guest } from './console/guest.js';
import { Operator } from './console/operator.js';
import { World } from './console/world.js';
import { launchBrowser } from './support/browser.js';
import { GESTURE_OPTIONS, HASTY, SINGLE, perform } from './support/gestures.js';
import { until } from './support/until.js';

const UNSETTLED = 'its outcome is not known';
const SAFE = 'It is safe to send it again';
const DAY_MS = 86_400_000;

const world = new World();
let browser;
before(async () => ([browser] = await Promise.all([launchBrowser(), world.start(1)])));
after(() => Promise.all([browser?.close(), world.discard()]));

/** A test with a fresh browser profile, whose pages may not throw or breach their policy. */
function changeTest(title, body) {
  test(title, async () => {
    const operator = await Operator.arrive(browser, world.admin, GESTURE_OPTIONS);
    try {
      await body(operator);
      assert.deepEqual(operator.errors, []);
    } finally {
      await operator.profile.close();
    }
  });
}

async function visit(operator, title, token = world.token) {
  await operator.page.goto(`${world.admin}#${new URLSearchParams({ token })}`);
  await operator.sees('Recent changes');
  await operator.open(title);
}

/** A new hero's id, and a way to read its gold. */
async function newHero(name) {
  const guest = await Guest.logIn(world.gate, name);
  const id = await until(`${name} to play a hero`, async () => {
    const [player] = (await world.api(`players?search=${guest.account}`)).players;
    return player && (await world.api(`entities/${player.playing}`)).kind === 'Hero' && player.playing;
  });
  return { id, gold: async () => (await world.api(`entities/${id}`)).parts[0].components.Purse.gold };
}

async function prepareGrant(operator, entity, args) {
  await operator.press('GrantGold');
  await operator.dialog.getByLabel('Entity').fill(entity);
  await operator.dialog.getByLabel('Arguments').fill(args);
}

/** Sends the call in the dialog. It runs, and its answer never comes. */
async function loseAnswer(operator) {
  await operator.page.route('**/v1/call', (route) => route.fetch().then(() => route.abort()), { times: 1 });
  await operator.answer('Call');
  await operator.sees('It may have run');
}

async function grant(operator) {
  await operator.answer('Call');
  await operator.sees('GrantGold is done');
}

const warning = (operator) => operator.dialog.locator('.warning').textContent();
const storedItems = ({ page }) => page.evaluate(() => Object.entries(localStorage));

changeTest('no hasty gesture both opens a question and answers it', async (operator) => {
  const { page } = operator;
  const guest = await Guest.logIn(world.gate, 'Ann');
  let kicks = 0;
  page.on('request', (request) => (kicks += Number(request.url().endsWith('/v1/kick'))));
  await visit(operator, 'Players');
  const opener = operator.button('Kick', operator.row('Ann'));
  for (const [name, gesture] of Object.entries(HASTY)) {
    await perform(gesture, page, opener);
    assert.deepEqual([await operator.dialog.count(), kicks], [1, 0], name);
    await page.keyboard.press('Escape');
    await operator.dialog.waitFor({ state: 'detached' });
  }

  await perform(SINGLE['a tap'], page, opener);
  await perform(SINGLE['a tap'], page, operator.button('Kick', operator.dialog));
  assert.equal((await until('the kick', () => guest.close)).code, 'kicked');
  assert.equal(kicks, 1);
});

changeTest('a double click undoes a drain once, and does not ask for the next', async (operator) => {
  const { page } = operator;
  await world.api('drain', { pod: 'game-cell-3' });
  await visit(operator, 'Pods');
  const row = operator.row('game-cell-3');
  await operator.button('Undo drain', row).click();
  await operator.button('Drain', row).hover();
  await page.mouse.down({ clickCount: 2 });
  await page.mouse.up({ clickCount: 2 });
  assert.equal(await operator.dialog.count(), 0);
});

changeTest('a call whose answer is lost runs once, after a reload and in a new tab', async (operator) => {
  const hero = await newHero('Bo');
  await visit(operator, 'Admin calls');
  await prepareGrant(operator, hero.id, '{"gold": 700}');
  await loseAnswer(operator);
  await operator.sees(SAFE);
  assert.ok(!JSON.stringify(await storedItems(operator)).includes(world.token));

  await operator.page.reload();
  await prepareGrant(operator, hero.id.toUpperCase(), '{\n  "gold":700 }');
  await loseAnswer(operator);
  assert.equal(await hero.gold(), 700);

  await operator.page.close();
  operator.page = await operator.profile.newPage();
  await visit(operator, 'Admin calls');
  await prepareGrant(operator, hero.id, '{"gold": 70}');
  assert.equal(await warning(operator), '');
  await operator.dialog.getByLabel('Arguments').fill('{"gold": 700}');
  await operator.sees(UNSETTLED);
  await grant(operator);
  await operator.sees('it ran only once');
  assert.deepEqual([await hero.gold(), await storedItems(operator)], [700, []]);

  await operator.press('Close');
  await prepareGrant(operator, hero.id, '{"gold": 700}');
  await grant(operator);
  assert.equal(await hero.gold(), 1400);
});

changeTest('a tab that closes before any answer has left the key behind', async (operator) => {
  const hero = await newHero('Cy');
  await visit(operator, 'Admin calls');
  await prepareGrant(operator, hero.id, '{"gold": 5}');
  await operator.page.route('**/v1/call', (route) => route.fetch(), { times: 1 });
  await operator.answer('Call');
  await until('the call to run', async () => (await hero.gold()) === 5);

  await operator.page.close();
  operator.page = await operator.profile.newPage();
  await visit(operator, 'Admin calls');
  await prepareGrant(operator, hero.id, '{"gold": 5}');
  await grant(operator);
  assert.equal(await hero.gold(), 5);
});

changeTest('a call that a second tab has settled still runs once from the first', async (first) => {
  const hero = await newHero('Di');
  const second = Object.assign(new Operator(), { page: await first.profile.newPage() });
  for (const operator of [first, second]) {
    await visit(operator, 'Admin calls');
    await prepareGrant(operator, hero.id, '{"gold": 9}');
  }
  await loseAnswer(first);
  await second.sees(UNSETTLED);
  await grant(second);
  await grant(first);
  assert.equal(await hero.gold(), 9);
});

changeTest('a key is not offered to another token, or once the server may have forgotten it', async (operator) => {
  const hero = await newHero('Ed');
  const { token } = await world.api('tokens', { name: 'other', scopes: ['operate'] });
  await visit(operator, 'Admin calls');
  await prepareGrant(operator, hero.id, '{"gold": 1}');
  await loseAnswer(operator);

  for (const [signIn, days, isOffered] of [
    [token, 0, false],
    [world.token, 28, true],
    [world.token, 29, false],
  ]) {
    await operator.page.goto('about:blank');
    await operator.page.clock.setSystemTime(Date.now() + days * DAY_MS + 60_000);
    await visit(operator, 'Admin calls', signIn);
    await prepareGrant(operator, hero.id, '{"gold": 1}');
    assert.equal((await warning(operator)).includes(UNSETTLED), isOffered, `after ${days} days`);
  }
});

const FULL_STORES = {
  'the storage is full': () => {
    Storage.prototype.setItem = () => {
      throw new DOMException('full', 'QuotaExceededError');
    };
  },
  'a hundred calls are unsettled': () => {
    for (let number = 0; number < 100; number++) {
      localStorage.setItem(`cellmesh.unsettled.admin ${number}`, JSON.stringify({ key: 'k', sentMs: Date.now() }));
    }
  },
};
for (const [index, [cause, fill]] of Object.entries(FULL_STORES).entries()) {
  changeTest(`a call is not said to be safe to repeat when ${cause}`, async (operator) => {
    const hero = await newHero(`Flo${index}`);
    await visit(operator, 'Admin calls');
    await operator.page.evaluate(fill);
    const stored = await storedItems(operator);
    await prepareGrant(operator, hero.id, '{"gold": 3}');
    await loseAnswer(operator);
    await operator.sees('has not stored its key');
    assert.equal(await operator.page.getByText(SAFE).count(), 0);
    assert.deepEqual(await storedItems(operator), stored);
    await grant(operator);
    assert.equal(await hero.gold(), 3);
  });
}

changeTest('shortening a ban takes a second question, which shows the present ban', async (operator) => {
  const { page } = operator;
  // An address that is reserved for documentation. It is only a row in the list of bans.
  const target = '192.0.2.7';
  const present = async () => (await world.api('bans')).find((ban) => ban.target === target);
  await world.api('ban', { target, reason: '<b>Cheats</b>' });
  await visit(operator, 'Bans');
  const askFor90s = async () => {
    await perform(SINGLE.Enter, page, operator.button('Ban'));
    await operator.answer('Ban', { 'Account or IP address': target, Duration: '90s', Reason: 'Rude' });
    await operator.sees('Shorten this ban?');
  };

  await askFor90s();
  assert.match(await warning(operator), /^192\.0\.2\.7 is banned for ever, by admin since .* Reason: <b>Cheats<\/b>$/);
  await operator.press('Cancel');
  assert.equal((await present()).until, null);

  // The list has only the newest bans.
  await page.route('**/v1/bans', (route) => route.fulfill({ json: [] }));
  await askFor90s();
  assert.match(await warning(operator), /for ever/);
  await operator.answer('Shorten');
  await operator.sees('Banned until');
  const { until: end, reason } = await present();
  assert.ok(Date.parse(end) <= Date.now() + 90_000, end);
  assert.equal(reason, 'Rude');
});

changeTest('the audit log pages past entries that share a number, and skips none', async (operator) => {
  // The 99th to the 103rd share one, which a real server gives only by chance.
  const log = Array.from({ length: 150 }, (_, index) => ({
    number: index >= 98 && index <= 102 ? 902 : 1000 - index,
    at: new Date().toISOString(),
    operator: 'admin',
    action: `action ${index}`,
    request: {},
    outcome: 'done',
    trace: null,
  }));
  await operator.page.route('**/v1/audit?*', (route) => {
    const query = new URL(route.request().url()).searchParams;
    const older = log.filter(({ number }) => number < Number(query.get('before') ?? Infinity));
    const last = older[Number(query.get('limit')) - 1]?.number ?? 0;
    return route.fulfill({ json: older.filter(({ number }) => number >= last) });
  });
  const shown = () => operator.page.locator('tbody strong').allTextContents();

  await visit(operator, 'Audit log');
  await operator.sees('action 0');
  const newest = await shown();
  await operator.page.getByRole('link', { name: 'Older' }).click();
  await operator.sees('action 149');
  assert.deepEqual(
    [...newest, ...(await shown())],
    log.map(({ action }) => action),
  );
});

changeTest('the audit log shows a repeated call as neither done nor failed', async (operator) => {
  const hero = await newHero('Gus');
  await visit(operator, 'Admin calls');
  await prepareGrant(operator, hero.id, '{"gold": 4242}');
  await loseAnswer(operator);
  await grant(operator);
  await operator.press('Close');
  await operator.open('Audit log');
  const rows = operator.page.getByRole('row').filter({ hasText: '{"gold":4242}' });
  await rows.first().waitFor();
  assert.deepEqual(await rows.locator('.badge').allTextContents(), ['repeated', 'done']);
});
