import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { isDeepStrictEqual } from 'node:util';
import { Guest } from './console/guest.js';
import { Operator } from './console/operator.js';
import { TRACES_URL, World } from './console/world.js';
import { launchBrowser } from './support/browser.js';
import { until } from './support/until.js';

const MARKUP = '<img src=x onerror=alert(1)>';
const FRONTIER = 'cell/frontier';
const PAGES = [
  'Map',
  'Pods',
  'Shards',
  'Tick time',
  'Calls',
  'Players',
  'Bans',
  'Inspector',
  'Admin calls',
  'Gift codes',
  'Tables',
  'Statistics',
  'Audit log',
  'Tokens',
];

const world = new World();
let browser;
/** One tab serves all tests, for loading the page anew would be most of their cost. */
let operator;
let page;
before(async () => {
  [browser] = await Promise.all([launchBrowser(), world.start(1)]);
  world.addBots('roam', 3);
  operator = await Operator.arrive(browser, world.admin);
  page = operator.page;
  page.on('request', (request) => request.url().endsWith('/x') && operator.errors.push('text has become markup'));
});
after(() => Promise.all([browser?.close(), world.discard()]));

/** Starts on the map, from a link that signs in. The page may not throw, or breach its policy. */
function consoleTest(title, body) {
  test(title, async () => {
    await page.unrouteAll({ behavior: 'ignoreErrors' });
    await page.goto(`${world.admin}#${new URLSearchParams({ token: world.token })}`);
    await until('the token to leave the address', () => !page.url().includes('token='));
    await operator.sees('Recent changes');
    await body();
    assert.deepEqual(operator.errors.splice(0), []);
  });
}

async function joinAs(name) {
  const guest = await Guest.logIn(world.gate, name);
  const hero = await until(`${name} to play a hero`, async () => {
    const [player] = (await world.api(`players?search=${guest.account}`)).players;
    return player && (await world.api(`entities/${player.playing}`)).kind === 'Hero' && player.playing;
  });
  return { guest, hero };
}

consoleTest('a token signs in from a link or the form, and lasts until the sign-out', async () => {
  await page.reload();
  await operator.sees('realm');
  await operator.press('Sign out');
  assert.equal(await page.locator('main').textContent(), '');
  await page.reload();
  await operator.signIn('not-the-token');
  await operator.sees('That token is wrong');
  await operator.signIn('żeton');
  await operator.sees('A token is in ASCII');
  await operator.signIn(world.token);
  await operator.sees('Recent changes');
});

consoleTest('a new token may only read, and its holder is told when it is revoked', async () => {
  await operator.open('Tokens');
  await operator.press('New token');
  await operator.answer('Make', { Name: 'two words' });
  await operator.sees("A token's name is 1 to 64", operator.dialog);
  await operator.answer('Make', { Name: 'ann' });
  const token = await page.getByRole('textbox', { name: 'Token' }).inputValue();
  await operator.press('Close');

  const ann = await Operator.arrive(browser, world.admin);
  await ann.page.goto(`${world.admin}#/pods`);
  await ann.signIn(token);
  await ann.sees('Read only');
  assert.ok(await ann.row('game-cell-2').getByRole('button').isDisabled());
  assert.equal(await ann.page.getByRole('link', { name: 'Tokens' }).count(), 0);

  await operator.press('Revoke', operator.row('ann'));
  await operator.answer('Revoke');
  await ann.sees('has been revoked');
  assert.ok(await ann.page.getByLabel('Token').isVisible());
  assert.deepEqual(ann.errors, []);
  await ann.profile.close();
});

consoleTest('a player whose name is markup is found, told, kicked, banned and let back', async () => {
  const { guest } = await joinAs(MARKUP);
  const comeBack = () => Guest.logIn(world.gate, MARKUP, guest.welcome.guestToken);
  await operator.open('Players');
  await operator.sees('4 connected');
  await page.keyboard.type('/onerror');
  await operator.sees('1 match');
  assert.equal(await page.locator('tbody tr td').first().textContent(), MARKUP);

  await operator.press('Broadcast');
  await operator.answer('Send', { Text: 'Back in <b>five</b>' });
  await operator.sees('Sent to 4 players');
  await until('the notice', () => guest.notices.includes('Back in <b>five</b>'));

  await operator.press('Kick');
  await operator.sees(`Kick ${MARKUP}?`);
  await page.keyboard.press('Escape');
  assert.equal(await page.locator(':focus').textContent(), 'Kick…');
  await page.keyboard.press('Enter');
  await page.keyboard.type('Rude');
  await until('the question to take an answer', () => operator.button('Kick', operator.dialog).isEnabled());
  await page.keyboard.press('Enter');
  assert.deepEqual(await until('the kick', () => guest.close), { code: 'kicked', reason: 'Rude' });
  await operator.sees('offline', page.locator('tbody'));

  const back = await comeBack();
  await page.getByRole('searchbox').fill(guest.account);
  await operator.press('Ban');
  await operator.answer('Ban', { Duration: 'a while', Reason: MARKUP });
  await operator.sees('Give a time such as');
  await operator.answer('Ban', { Duration: '12h' });
  assert.equal((await until('the ban', () => back.close)).code, 'banned');
  assert.equal((await comeBack()).close?.code, 'banned');

  await operator.open('Bans');
  await operator.sees('in 12 h', operator.row(MARKUP));
  await operator.press('Unban');
  await operator.answer('Unban');
  await operator.sees('Nobody is banned');
  assert.ok((await comeBack()).welcome);

  await operator.open('Audit log');
  await operator.sees(MARKUP, operator.row('ban'));
  const actions = await page.locator('tbody strong').allTextContents();
  assert.deepEqual(actions.slice(0, 4), ['unban', 'ban', 'kick', 'broadcast']);
});

consoleTest('the inspector shows an entity, and a call whose answer is lost runs once', async () => {
  const name = '<img src=x><b>Bo</b>';
  const { guest, hero } = await joinAs(name);
  const gold = async () => (await world.api(`entities/${hero}`)).parts[0].components.Purse.gold;
  const goldBefore = await gold();
  await operator.open('Inspector');
  await page.keyboard.type('/Hero:nobody\n');
  await operator.sees('There is no entity');
  await page.keyboard.type(`/${guest.account}\n`);
  await operator.sees(name, page.locator('.tree'));
  await page.locator('.tree').getByTitle(hero).first().click();
  await page.getByRole('heading', { name: 'Hero' }).waitFor();

  const traces = new URL(await page.getByRole('link', { name: 'Traces' }).first().getAttribute('href'));
  assert.equal(traces.origin + traces.pathname, `${TRACES_URL}/search`);
  const tags = JSON.stringify({ 'cellmesh.entity.id': hero });
  assert.deepEqual(Object.fromEntries(traces.searchParams), { service: 'base', tags });

  await operator.press('GrantGold');
  await operator.answer('Call', { Arguments: '{"gold": "much"}' });
  await operator.sees('args.gold', operator.dialog);
  await operator.answer('Call', { Arguments: '{"gold": -1000000}' });
  await operator.sees('There is not that much gold');
  await page.route('**/v1/call', (route) => route.fetch().then(() => route.abort()), { times: 1 });
  await operator.answer('Call', { Arguments: '{"gold": 700}' });
  await operator.sees('It is safe to send it again');
  assert.equal(await gold(), goldBefore + 700);
  await operator.answer('Call');
  await operator.sees('GrantGold is done');
  await operator.press('Close');
  assert.equal(await gold(), goldBefore + 700);

  await operator.open('Admin calls');
  await operator.press('GrantGold');
  await operator.answer('Call', { Entity: hero, Arguments: '{"gold": 700}' });
  await operator.sees(String(goldBefore + 1400), operator.dialog);
  assert.equal(await gold(), goldBefore + 1400);
});

consoleTest('players and audit entries link to their traces', async () => {
  // A server that exports no spans gives no ids.
  const trace = 'ab'.repeat(16);
  await world.api('broadcast', { text: 'Traced' });
  await page.route(/\/v1\/(players|audit)/, async (route) => {
    const body = (await (await route.fetch()).text()).replaceAll('"trace":null', `"trace":"${trace}"`);
    await route.fulfill({ body });
  });
  for (const title of ['Players', 'Audit log']) {
    await operator.open(title);
    assert.equal(
      await page.getByRole('link', { name: 'Trace' }).first().getAttribute('href'),
      `${TRACES_URL}/trace/${trace}`,
    );
  }
});

consoleTest('a shard is moved, and the last pod of a service is not drained', async () => {
  const ownerOf = async () => (await world.api('shards')).find(({ name }) => name === 'cell/meadow').owner;
  const to = (await ownerOf()) === 'game-cell-2' ? 'game-cell-3' : 'game-cell-2';
  await operator.open('Shards');
  await page.keyboard.type('/meadow');
  await operator.press('Move');
  await operator.dialog.getByRole('combobox').selectOption(to);
  await operator.answer('Move');
  await operator.sees('pinned', operator.row(to));
  assert.equal(await ownerOf(), to);

  await operator.open('Pods');
  await operator.press('Drain', operator.row('gate'));
  await operator.answer('Drain');
  await operator.sees('gate is the last gate pod', operator.dialog);
});

consoleTest('tick time is told by system and by pod', async () => {
  await operator.open('Tick time');
  const [, perRun, perSecond] = await until('a reading', async () => {
    const cells = await operator.row('prowl').getByRole('cell').allTextContents();
    return cells.length > 0 && cells;
  });
  assert.ok(parseFloat(perRun) > 0 && parseFloat(perSecond) > 0, `${perRun}, ${perSecond}`);
  await page.getByRole('combobox').selectOption('base');
  await operator.sees('No system has run here');
});

consoleTest('the map shows cells in their pods’ colours, and follows a drain', async () => {
  const drawn = (selector, name) =>
    page
      .locator(selector)
      .evaluateAll(
        (all, name) =>
          all.map((it) => [
            it.querySelector(name)?.textContent,
            (it.closest('.cell') ?? it.firstChild).style.getPropertyValue('--pod'),
          ]),
        name,
      );
  const showsTruth = async () => {
    const cells = await world.cellsOf(FRONTIER);
    const legend = new Map(await drawn('#legend a', '.pod'));
    const wanted = cells.map(({ owner }) => [owner, legend.get(owner)]);
    return (
      cells.length > 1 && isDeepStrictEqual((await drawn('.cell', 'strong')).sort(), wanted.sort()) && { cells, legend }
    );
  };
  await page.getByRole('button', { name: 'frontier' }).click();
  const { cells, legend } = await until('the frontier’s cells', showsTruth);
  assert.equal(new Set(legend.values()).size, 4);
  assert.equal(
    await page.locator('#bases a').count(),
    (await world.api('shards')).filter(({ space }) => !space).length,
  );

  const pod = cells.find(({ name }) => name === FRONTIER).owner;
  const row = page.getByRole('row').filter({ has: page.getByTitle(pod, { exact: true }) });
  await operator.open('Pods');
  await operator.press('Drain', row);
  await operator.answer('Drain');
  await operator.sees(`${pod} is draining`);
  await page.goBack();
  await operator.sees(`from ${pod}`, page.locator('.cell.changed'));
  await operator.sees(`${pod} → game-cell`, page.locator('#changes li', { hasText: 'frontier moved' }));
  await operator.sees('draining', page.locator('#legend'));
  assert.deepEqual((await until('the cells’ new owners', showsTruth)).legend, legend);

  await operator.open('Pods');
  await operator.press('Undo drain', row);
  await operator.sees('serving', row);
  assert.ok((await world.api('pods')).every(({ draining }) => !draining));
});

consoleTest('an entity on the map opens the inspector, by mouse or by keyboard', async () => {
  await page.getByRole('button', { name: 'frontier' }).click();
  await operator.sees(/\d+ cells? on/);
  const canvas = page.locator('canvas');
  // The middle of a solid dot, which no label covers.
  const spot = await until('a dot', () =>
    canvas.evaluate((canvas) => {
      const { width, height } = canvas;
      const { left, top } = canvas.getBoundingClientRect();
      const { data } = canvas.getContext('2d').getImageData(0, 0, width, height);
      for (let at = (width * height) >> 1; at < width * height; at++) {
        const x = left + (at % width);
        const y = top + Math.floor(at / width);
        if (data[4 * at + 3] === 255 && document.elementFromPoint(x, y) === canvas) return { x, y };
      }
      return undefined;
    }),
  );
  await page.mouse.move(spot.x, spot.y);
  const pointed = await page.locator('.tip small').textContent();
  await page.mouse.click(spot.x, spot.y);
  await operator.sees(pointed, page.locator('#subject'));
  await operator.sees('Position');

  await page.mouse.move(0, 0);
  await page.goBack();
  await operator.sees(/\d+ cells? on/);
  await canvas.press('n');
  const chosen = await page.locator('.tip small').textContent();
  await canvas.press('Enter');
  await operator.sees(chosen, page.locator('#subject'));
});

consoleTest('a page that notes its state in the address does not undo a link just followed', async () => {
  await operator.sees(/\d+ cells? on/);
  const otherSpace = page.locator('main button[aria-pressed=false]').first();
  await otherSpace.evaluate((button) => {
    location.hash = '#/pods';
    button.click();
  });
  assert.equal(await page.evaluate(() => location.hash), '#/pods');
  await page.getByRole('heading', { name: 'Pods', level: 1 }).waitFor();
});

consoleTest('statistics count the players and the events', async () => {
  await until('the first statistics', async () => (await world.api('stats?days=1')).events?.length > 0);
  const { actives, events } = await world.api('stats?days=7');
  await operator.open('Statistics');
  const total = await operator.row('LoggedIn').getByRole('cell').nth(2).textContent();
  assert.ok(Number(total) >= events.findLast(({ name }) => name === 'LoggedIn').count);
  const accounts = await page.getByRole('group', { name: 'Daily active' }).locator('b').textContent();
  assert.ok(Number(accounts) >= actives.at(-1).accounts);
});

consoleTest('statistics fill the days that are left out, and an event’s name stays text', async () => {
  const ago = (days) => new Date(Date.now() - days * 86_400_000).toISOString();
  const day = (days) => ago(days).slice(0, 10);
  const json = {
    online: [
      { at: ago(2), players: 1200 },
      { at: ago(0), players: 7 },
    ],
    actives: [
      { day: day(2), accounts: 3400 },
      { day: day(0), accounts: 9 },
    ],
    events: [
      { day: day(2), name: MARKUP, count: 5 },
      { day: day(0), name: MARKUP, count: 6 },
    ],
  };
  await page.route('**/v1/stats?days=30', (route) => route.fulfill({ json }));
  await operator.open('Statistics');
  await page.getByRole('combobox').selectOption('30');
  await operator.sees('1,200', page.locator('.figures'));
  assert.deepEqual(await operator.row(MARKUP).getByRole('cell').allTextContents(), [MARKUP, '6', '11', '']);
  const chart = page.getByRole('group', { name: 'Daily active' });
  for (const accounts of ['0', '3,400']) {
    await chart.press('ArrowLeft');
    assert.equal(await chart.locator('b').textContent(), accounts);
  }
});

consoleTest('no page is wider than a narrow window', async () => {
  await page.setViewportSize({ width: 380, height: 700 });
  for (const title of PAGES) {
    await operator.open(title);
    await until(
      `${title} to load`,
      async () => (await page.getByText('Loading…').count()) === 0 || page.isVisible('#trouble'),
    );
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 380, title);
  }
});

consoleTest('a pod that is lost is shown as such, until it is back', async () => {
  await operator.sees(/\d+ cells? on/);
  await operator.profile.setOffline(true);
  await operator.sees(/The pod cannot be reached\. What is shown is from \d/);
  await operator.profile.setOffline(false);
  await operator.sees(/^Live$/);
  await world.discard();
  await operator.sees('Unreachable');
});
