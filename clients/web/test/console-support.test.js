// What support staff and designers do in the console. Every test reaches it through a proxy, under a path prefix.
import assert from 'node:assert/strict';
import { appendFile, cp, mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { after, before, test } from 'node:test';
import { fileURLToPath } from 'node:url';
import { Guest } from './console/guest.js';
import { MockJaeger } from './console/jaeger.js';
import { Operator } from './console/operator.js';
import { PrefixProxy } from './console/proxy.js';
import { World } from './console/world.js';
import { launchBrowser, openProfile } from './support/browser.js';
import { Player } from './support/player.js';
import { until } from './support/until.js';

const TABLES = fileURLToPath(new URL('../../../games/realm/tables', import.meta.url));
const MARKUP = '<img src=x><b>Bo</b>';

const jaeger = new MockJaeger();
const world = new World();
const proxy = new PrefixProxy();
let browser;
before(async () => {
  await jaeger.start();
  // The server inherits these. It samples no call by itself, so that only a trace from the console gives spans of one.
  process.env.OTEL_EXPORTER_OTLP_ENDPOINT = jaeger.collectorUrl;
  process.env.OTEL_TRACES_SAMPLER_ARG = '0';
  process.env.OTEL_BSP_SCHEDULE_DELAY = '200';
  [browser] = await Promise.all([launchBrowser(), world.start(1, jaeger.url)]);
  await proxy.start('/ops/console/', world.admin);
});
after(async () => {
  await Promise.all([browser?.close(), world.discard()]);
  proxy.stop();
  jaeger.stop();
});

/** A test with a fresh profile, whose pages may not throw, breach their policy or leave the prefix. */
function supportTest(title, body) {
  test(title, async (t) => {
    const operator = await Operator.arrive(browser, proxy.url);
    t.after(() => operator.profile.close());
    await body(operator, t);
    assert.deepEqual([operator.errors, proxy.strays.splice(0)], [[], []]);
  });
}

async function visit(operator, path, token = world.token) {
  await operator.page.goto(`${proxy.url}#/${path}`);
  await operator.signIn(token);
}

/** Opens Realm's page, and stops at the list of heroes. */
async function openRealm(t, name) {
  const profile = await openProfile(browser, []);
  t.after(() => profile.close());
  return Player.signIn(profile, world.play, name);
}

async function makeHero(player, name) {
  await player.create(name);
  await player.card(name).waitFor();
}

const find = (name) =>
  until(`the server to find ${name}`, async () => {
    const { players } = await world.api(`players?${new URLSearchParams({ search: name })}`);
    return players.find(({ names }) => names.includes(name));
  });

/** Logs in with a name, for which Realm makes a hero at once. */
async function joinAs(name) {
  const guest = await Guest.logIn(world.gate, name);
  const hero = await until(`${name} to play a hero`, async () => {
    const { playing } = await find(name);
    return playing !== guest.account && playing;
  });
  return { guest, hero, account: guest.account };
}

/** Clicks a link that opens a tab, and returns that tab's address and text. */
async function follow(operator, link) {
  const [tab] = await Promise.all([operator.profile.waitForEvent('page'), link.click()]);
  await tab.waitForURL(/jaeger/);
  const arrival = { url: tab.url(), text: await tab.locator('body').textContent() };
  await tab.close();
  return arrival;
}

async function assertFitsNarrowWindow({ page }) {
  await page.setViewportSize({ width: 380, height: 700 });
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 380);
}

supportTest('a hero made on Realm’s page is found by her name, online and offline', async (operator, t) => {
  const { page } = operator;
  const player = await openRealm(t, 'someone');
  await makeHero(player, 'Aria Stone');
  await makeHero(player, 'Bram');
  await player.play('Aria Stone');
  const { account } = await find('Bram');
  const search = async (text, status) => {
    await page.getByRole('searchbox').fill('nobody at all');
    await operator.sees('No player matches');
    await page.getByRole('searchbox').fill(text);
    await operator.sees(status, operator.row('Aria Stone'));
    assert.equal(await page.locator('tbody tr').count(), 1, text);
  };

  await visit(operator, 'players');
  await search('Aria Stone', 'online');
  await player.page.close();
  await world.api('kick', { account, reason: '' });
  for (const text of ['Aria Stone', 'aRI', 'stone', 'bram', account]) await search(text, 'offline');
  assert.ok(await operator.button('Kick').isDisabled());

  await operator.row('Aria Stone').getByRole('link').first().click();
  await page.getByRole('button', { name: 'Bram' }).click();
  await operator.sees('Bram', page.locator('.tree'));
  assert.ok(page.url().startsWith(`${proxy.url}#/players/${account}?entity=`), page.url());
  await page.reload();
  await operator.sees('Bram', page.locator('.tree'));
  await page.getByRole('button', { name: 'Aria Stone' }).click();
  await operator.sees('Aria Stone', page.locator('.tree'));
  await operator.sees('LoggedIn', operator.card('Recent events'));
  await assertFitsNarrowWindow(operator);
});

supportTest('a player’s events are filtered by name, and her redeemed gifts are listed', async (operator, t) => {
  const { page } = operator;
  const events = operator.card('Recent events');
  const gifts = operator.card('Redeemed gifts');
  const filter = events.getByLabel('Event name');
  await world.api('gifts', { name: 'thanks', reward: { gold: 5 }, code: 'THANKS' });
  const player = await openRealm(t, 'gifted');
  await makeHero(player, 'Gwen');
  await player.play('Gwen');
  await visit(operator, `players/${(await find('Gwen')).account}`);
  await operator.sees('redeemed no gift code', gifts);

  await player.open('rewards');
  await player.page.fill('#gift-code', 'THANKS');
  await player.page.press('#gift-code', 'Enter');
  await operator.sees('thanks', gifts);
  await player.page.close();

  await operator.sees('LoggedIn', events);
  await filter.fill('Logged');
  await operator.sees('no event named exactly “Logged”', events);
  await page.reload();
  await operator.sees('no event named exactly “Logged”', events);
  await filter.fill('LoggedIn');
  await operator.sees('LoggedIn', events.locator('tbody'));
  assert.deepEqual(new Set(await events.locator('tbody strong').allTextContents()), new Set(['LoggedIn']));
  await assertFitsNarrowWindow(operator);
});

supportTest('a search says when it is cut short, and when SQL could not be asked', async (operator) => {
  await joinAs('Cut');
  await operator.page.route('**/v1/players?*', async (route) => {
    const found = await (await route.fetch()).json();
    await route.fulfill({ json: { ...found, total: 201, incomplete: 'storage does not answer' } });
  });
  await visit(operator, 'players?search=Cut');
  await operator.sees('This list may be incomplete: storage does not answer');
  assert.match(await operator.page.locator('.heading').textContent(), /The first 1 match/);
});

supportTest('from her page a player is paid, kicked, banned, let back, exported and erased', async (operator) => {
  const { page } = operator;
  const { guest, hero, account } = await joinAs(MARKUP);
  const comeBack = () => Guest.logIn(world.gate, MARKUP, guest.welcome.guestToken);
  const done = operator.card('What operators did');
  await visit(operator, `players/${account}`);
  await page.getByRole('heading', { name: MARKUP, level: 1 }).waitFor();

  await operator.press('GrantGold');
  await operator.answer('Call', { Arguments: '{"gold": 4321}' });
  await operator.sees('GrantGold is done');
  await operator.press('Close');
  await operator.sees('4321', page.locator('main .tree'));

  await operator.press('Kick');
  await operator.answer('Kick', { Reason: 'Rude' });
  assert.deepEqual(await until('the kick', () => guest.close), { code: 'kicked', reason: 'Rude' });
  await operator.sees('offline', page.locator('.heading'));

  await operator.press('Ban');
  assert.equal(await operator.dialog.getByRole('option').count(), 1, 'an offline player has no address to ban');
  await operator.answer('Ban', { Reason: '<i>Cheats</i>' });
  await operator.sees(/Banned for ever, since .* Reason: <i>Cheats<\/i>/);
  assert.equal((await comeBack()).close?.code, 'banned');
  await operator.press('Unban');
  await operator.answer('Unban');
  await operator.button('Unban').first().waitFor({ state: 'detached' });
  const back = await comeBack();
  assert.ok(back.welcome);

  await operator.press('Export');
  const file = await operator.download(() => operator.answer('Export'));
  assert.equal(file.name, `account-${account}.json`);
  assert.ok(JSON.parse(file.text).entities.some(({ id }) => id === hero));
  await operator.sees('account export', done);
  assert.deepEqual(await done.locator('strong').allTextContents(), ['account export', 'unban', 'ban', 'kick', 'call']);

  await operator.press('Erase');
  await operator.answer('Erase');
  await operator.sees('Nothing was erased');
  assert.equal((await world.api(`entities/${hero}`)).kind, 'Hero');
  await operator.answer('Erase', { 'to confirm': 'erase' });
  await operator.sees(`Erased ${MARKUP}: 2 entities`);
  await operator.sees('There is no account');
  assert.ok((await world.api(`entities/${hero}`)).error);
  assert.equal(await operator.card('Entities').isVisible(), false);
});

supportTest('a player’s identities are listed, and a wrong address says so', async (operator) => {
  const { account } = await joinAs('Ida');
  // Only a login with a JWT has an identity.
  await operator.page.route(`**/v1/players/${account}`, async (route) => {
    const identities = [{ issuer: 'https://id.example', subject: MARKUP }];
    await route.fulfill({ json: { ...(await (await route.fetch()).json()), identities } });
  });
  await visit(operator, `players/${account}`);
  await operator.sees(`${MARKUP} from https://id.example`);

  for (const wrong of ['f'.repeat(32), 'nonsense']) {
    await operator.open('Bans');
    await operator.page.goto(`${proxy.url}#/players/${wrong}`);
    await operator.sees('Search for a player');
    assert.match(await operator.page.locator('main > .problem').textContent(), /account/);
  }
});

supportTest('a live trace lists a player’s calls, and each link leads to its spans in Jaeger', async (operator, t) => {
  const player = await openRealm(t, 'traced');
  await makeHero(player, 'Tess');
  const { account } = await find('Tess');
  const card = operator.card('Live trace');
  await visit(operator, `players/${account}`);
  await operator.press('Start trace');
  await operator.sees('Tracing until');

  await player.play('Tess');
  const row = card.locator('tbody tr').last();
  const name = await row.getByRole('cell').nth(1).textContent();
  const { trace } = await until(`the span ${name}`, () => jaeger.spans.find((span) => span.name === name));
  const arrival = await follow(operator, row.locator('a.trace'));
  assert.equal(arrival.url, `${jaeger.url}/trace/${trace}`);
  assert.ok(arrival.text.includes(name), arrival.text);

  await operator.page.getByRole('button', { name: 'Account' }).click();
  await operator.sees(account, operator.page.locator('#subject'));
  await until('a handler’s span', () => jaeger.spans.some(({ tags }) => tags['cellmesh.entity.id'] === account));
  const search = await follow(operator, operator.page.getByRole('link', { name: 'Traces' }));
  assert.match(search.text, /handle /);

  await operator.press('Stop trace');
  await operator.sees(/Stopped after \d+ call/);
  await operator.sees('started', operator.card('What operators did'));
});

supportTest('a trace that is refused, or breaks off, says why', async (operator) => {
  const { account } = await joinAs('Tom');
  await visit(operator, `players/${account}`);
  const call = JSON.stringify({ at: new Date().toISOString(), name: MARKUP, trace: 'ab'.repeat(16) });
  const answers = {
    'There is no collector.': { status: 409, json: { error: 'there is no collector' } },
    'The reader is too slow.': { body: `${call}\n{"error":"the reader is too slow"}\n` },
  };
  for (const [problem, answer] of Object.entries(answers)) {
    await operator.page.route('**/v1/trace', (route) => route.fulfill(answer), { times: 1 });
    await operator.press('Start trace');
    await operator.sees(problem);
  }
  assert.equal(await operator.row(MARKUP).locator('a.trace').count(), 1);
});

supportTest('what a token may not do is disabled, and the page names the scope', async (operator) => {
  const { page } = operator;
  const { account } = await joinAs('Rita');
  await world.api('gifts', { name: 'locked', reward: { gold: 1 }, count: 1 });
  const assertLacks = async (scope, buttons) => {
    await operator.sees(`This token lacks the scope ${scope}`);
    for (const name of buttons) {
      assert.ok(await operator.button(name).first().isDisabled(), name);
      assert.match(await operator.button(name).first().getAttribute('title'), new RegExp(scope), name);
    }
  };
  const tokenWith = async (name, scopes) => (await world.api('tokens', { name, scopes })).token;

  await visit(operator, `players/${account}`, await tokenWith('reader', ['read']));
  await assertLacks('operate', ['Kick', 'Ban', 'Export', 'Erase', 'GrantGold']);
  await assertLacks('observe', ['Start trace']);
  await operator.sees('It may make no admin call.');
  await operator.open('Gift codes');
  await assertLacks('operate', ['New codes', 'Download', 'Expire']);
  await operator.open('Tables');
  await assertLacks('operate', ['Preview a push']);

  await operator.press('Sign out');
  await visit(operator, `players/${account}`, await tokenWith('helper', ['observe', 'call:GrantGold']));
  await assertLacks('operate', ['Kick']);
  await operator.sees('It may make these admin calls: GrantGold.');
  await operator.sees('Read, observe, call');
  assert.ok((await operator.button('GrantGold').isEnabled()) && (await operator.button('Start trace').isEnabled()));
  assert.equal(await page.getByText('lacks the scope observe').isVisible(), false);
});

supportTest('gift codes are made, listed, downloaded and expired', async (operator) => {
  await visit(operator, 'gifts');
  await operator.press('New codes');
  const example = await operator.dialog.getByLabel('Reward').inputValue();
  assert.deepEqual(JSON.parse(example), { ...(await world.api('world')).gift, items: [] });
  await operator.answer('Make', { Name: 'launch', Reward: '{gold', 'How many': '3' });
  await operator.sees('The reward is not JSON');
  await operator.answer('Make', { Reward: '{"items": ["Unicorn"]}' });
  await operator.sees('Unicorn', operator.dialog.getByRole('alert'));
  await operator.answer('Make', { Reward: '{"gold": 100, "items": ["Potion"]}' });
  await operator.sees('0 of 3', operator.row('launch'));

  const file = await operator.download(() => operator.press('Download', operator.row('launch')));
  const { codes } = await world.api('gifts/launch');
  assert.equal(codes.length, 3);
  assert.equal(file.name, 'launch.csv');
  assert.deepEqual(file.text.split('\n'), ['code,uses', ...codes.map(({ code }) => `${code},0`), '']);

  const expires = `${new Date().getFullYear() + 2}-03-01T09:00`;
  await operator.press('New codes');
  await operator.dialog.getByLabel('Type').selectOption('own');
  const fields = { Name: 'stream', Reward: '{"gold": 10}', 'Your code': 'WELCOME', 'Players for each code': '5000' };
  await operator.answer('Make', { ...fields, Expires: expires });
  await operator.sees('0 of 5,000', operator.row('stream'));
  const stream = await world.api('gifts/stream');
  assert.deepEqual([stream.codes[0].code, Date.parse(stream.expires)], ['WELCOME', Date.parse(expires)]);

  await operator.press('Expire', operator.row('stream'));
  await operator.answer('Expire');
  await operator.sees('expired', operator.row('stream'));
  assert.ok(Date.parse((await world.api('gifts/stream')).expires) <= Date.now());
  await assertFitsNarrowWindow(operator);
});

supportTest('a push of tables shows its changes first, and never overwrites a push made since', async (operator, t) => {
  const { page, dialog } = operator;
  const folder = await mkdtemp(join(tmpdir(), 'cellmesh-tables-'));
  t.after(() => rm(folder, { recursive: true }));
  await cp(TABLES, folder, { recursive: true });
  const edit = async (file, from, to) =>
    writeFile(join(folder, file), (await readFile(join(folder, file), 'utf8')).replace(from, to));
  const preview = async (by = operator) => {
    const [chooser] = await Promise.all([by.page.waitForEvent('filechooser'), by.press('Preview a push')]);
    await chooser.setFiles(folder);
  };
  const digest = async () => (await world.api('tables')).digest;
  const builtIn = await digest();

  await visit(operator, 'tables?table=monsters');
  await operator.sees('built into the game');
  await operator.sees('1300', operator.row('Slime'));
  await preview();
  await operator.sees('Nothing would change');
  await operator.press('Close');

  await edit('monsters.csv', /^Slime,\d+/m, 'Slime,lots');
  await preview();
  await operator.sees(/monsters\.csv.*lots/, page.getByRole('alert'));

  await edit('monsters.csv', 'lots', '777');
  await edit('monsters.csv', /^Toad.*\n/m, '');
  await appendFile(join(folder, 'items.csv'), `${MARKUP},Weapon,\n`);
  await preview();
  await operator.sees('Push changes to 2 tables?');
  assert.deepEqual(await dialog.locator('.badge').allTextContents(), ['added', 'changed', 'removed']);
  await operator.sees(/hp\.base \d+ → 777/, dialog);
  await operator.sees(MARKUP, dialog);
  assert.equal(await digest(), builtIn);

  const other = Object.assign(new Operator(), { page: await operator.profile.newPage() });
  await edit('monsters.csv', '777', '888');
  await visit(other, 'tables');
  await preview(other);
  await other.answer('Push');
  await other.sees('The new tables are live');
  await other.page.close();
  const pushed = await digest();
  await operator.answer('Push');
  await operator.sees('choose the folder again', dialog);
  assert.equal(await digest(), pushed);

  await operator.press('Cancel');
  await operator.sees('888', operator.row('Slime'));
  await operator.sees(`pushed ${pushed}`);
  await page.getByRole('button', { name: 'items' }).click();
  await page.getByRole('searchbox').fill('<b>');
  assert.equal(await page.locator('tbody tr').count(), 1);
  await assertFitsNarrowWindow(operator);
});

supportTest('calls are listed by name, with their rates, refusals and times', async (operator) => {
  const { hero } = await joinAs('Cal');
  const grant = (gold) => world.api('call', { entity: hero, name: 'GrantGold', args: { gold } });
  await grant(1);
  await visit(operator, 'calls?search=grant');
  const cells = () => operator.row('GrantGold').getByRole('cell').allTextContents();

  const [, perSecond, , refusalsPerSecond, time] = await until('a rate of refusals', async () => {
    await grant(-1_000_000);
    const shown = await cells();
    return parseFloat(shown[3]) > 0 && shown;
  });
  assert.ok(parseFloat(perSecond) >= parseFloat(refusalsPerSecond), `${perSecond}, ${refusalsPerSecond}`);
  assert.match(time, /^\d+\.\d+ ms$/);

  const { runs, refusals } = (await world.api('calls')).find(({ call }) => call === 'GrantGold');
  await until('the totals', async () => (await cells())[5] === runs.toLocaleString('en'));
  assert.equal((await cells())[6], `${refusals.toLocaleString('en')} (${((100 * refusals) / runs).toFixed(1)}%)`);
});

supportTest('refusals that outnumber a pod’s runs show as 100%', async (operator) => {
  const json = [{ pod: 'base-0', call: 'Bid', runs: 2, refusals: 3, seconds: 0.001 }];
  await operator.page.route('**/v1/calls', (route) => route.fulfill({ json }));
  await visit(operator, 'calls');
  await operator.sees(/3 \(100(\.0)?%\)/, operator.row('Bid'));
});
