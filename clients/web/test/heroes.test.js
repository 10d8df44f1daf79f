import assert from 'node:assert/strict';
import { Player } from './support/player.js';
import { realmTest, server } from './support/realm.js';
import { until } from './support/until.js';

const MARKUP = '<img src=x onerror=alert(1)> & <b>bold</b>';

realmTest('an account makes heroes, switches between them, and deletes one', async ({ profile }) => {
  const ann = await Player.signIn(profile, server.url, 'Ann');
  await ann.create('Aria', 30);
  await ann.lists('#cards strong', ['Aria']);
  await ann.create('ARIA');
  assert.match(await until('the refusal', () => ann.page.textContent('#roster-error')), /\w+ \w+/);
  await ann.create('Brin', 200);
  await ann.lists('#cards strong', ['Aria', 'Brin']);

  const playAs = async (name) => {
    await ann.play(name);
    await ann.shows('#name', name);
    return (await ann.look()).hero;
  };
  const aria = await playAs('Aria');
  await ann.equip('Sword');
  await ann.retire();
  const brin = await playAs('Brin');
  assert.deepEqual([aria.hue, brin.hue, brin.weapon], [30, 200, undefined]);
  await ann.walkTo({ x: brin.x, z: brin.z + 2 });
  await ann.retire();

  await ann.card('Brin').getByText('Delete').click();
  await ann.card('Brin').getByText('Sure?').click();
  await ann.lists('#cards strong', ['Aria']);
  const again = await playAs('Aria');
  assert.deepEqual([again.id, again.weapon], [aria.id, 'Sword']);
});

realmTest('an item moves into a pouch and out again, from the list and by dragging', async ({ join }) => {
  const cleo = await join('Cleo');
  const { page } = cleo;
  const pouchHolds = (sorts) =>
    until(`the pouch to hold ${sorts}`, async () => {
      const titles = await page.locator('.pouch .tile').evaluateAll((tiles) => tiles.map(({ title }) => title));
      return String(titles.map((title) => title.split(' ')[0]).sort()) === String([...sorts, 'Pouch'].sort());
    });
  await page.keyboard.press('b');
  await pouchHolds(['Potion', 'Potion']);

  await cleo.tiles('Sword').click();
  await page.selectOption('#move', { label: 'Pouch 1' });
  await pouchHolds(['Potion', 'Potion', 'Sword']);
  await cleo.tiles('Potion').first().dragTo(page.locator('#items'));
  await pouchHolds(['Potion', 'Sword']);
  assert.equal(await page.locator('#items > .tile[title^="Potion"]').count(), 1);
  assert.equal(await page.textContent('#bag-count'), '4 / 60');
});

realmTest('a second player sees a weapon taken up and put away', async ({ join }) => {
  const dara = await join('Dara');
  const eli = await join('Eli');
  assert.equal((await eli.sees(dara, Boolean)).weapon, undefined);
  await dara.equip('Sword');
  await eli.sees(dara, ({ weapon }) => weapon === 'Sword');
  await dara.open('bag');
  await dara.page.click('#slot-Weapon');
  await eli.sees(dara, ({ weapon }) => weapon === undefined);
  await dara.tiles('Sword').waitFor();
});

realmTest("guildmates chat in plain text, and only they see each other's errands", async ({ join }) => {
  const finn = await join('Finn');
  const gil = await join('Gil');
  await finn.enlist('found', '<i>Owls</i>');
  assert.equal((await gil.sees(finn, ({ guild }) => guild === '<i>Owls</i>')).doing, '');
  await gil.enlist('join', '<i>Owls</i>');
  await gil.sees(finn, ({ doing }) => doing !== '');
  await finn.lists('#members span', ['Finn', 'Gil']);

  const say = async ({ page }, text) => {
    await page.fill('#say-text', text);
    await page.press('#say-text', 'Enter');
  };
  await gil.page.keyboard.press('Escape');
  await say(finn, MARKUP);
  await gil.lists('#feed .said', [`Finn ${MARKUP}`]);
  await gil.open('guild');
  await say(gil, 'hello');
  for (const player of [finn, gil]) {
    await player.lists('#chat p', [`Finn ${MARKUP}`, 'Gil hello']);
    assert.equal(await player.page.locator('img[src=x], #chat span *, #guild-title *').count(), 0);
  }

  await gil.page.click('#leave-guild');
  await gil.page.click('#leave-guild');
  await gil.page.waitForSelector('#enlist');
  await gil.sees(finn, ({ doing }) => doing === '');
  await finn.lists('#members span', ['Finn']);
});

realmTest('a letter and its item wait for a hero who is offline', async ({ profile, join }) => {
  const away = await join('Hal');
  await away.retire();
  await away.page.click('#roster .sign-out');
  await away.page.close();

  const ida = await join('Ida');
  await ida.open('mail');
  await ida.page.click('#write');
  await ida.page.fill('#mail-text', MARKUP);
  await ida.page.selectOption('#mail-item', { label: 'Sword +1' });
  await ida.page.fill('#mail-to', 'Nobody');
  await ida.page.click('#send-mail');
  assert.doesNotMatch(await until('the refusal', () => ida.page.textContent('#notice')), /on its way/);
  await ida.page.fill('#mail-to', 'Hal');
  await ida.page.waitForSelector('#mail-item option.gone', { state: 'attached' });
  await ida.page.click('#send-mail');
  await ida.shows('#notice', 'Choose the item again.');
  await ida.page.selectOption('#mail-item', { label: 'Sword +1' });
  await ida.page.click('#send-mail');
  await ida.shows('#notice', 'Your letter is on its way to Hal.');
  await ida.shows('#bag-count', '3 / 60');

  const hal = await Player.signIn(profile, server.url, 'Hal');
  await hal.play('Hal');
  await hal.open('mail');
  await hal.lists('#letters strong, #letters p', ['Ida', MARKUP]);
  await hal.page.locator('#letters').getByText('Take').click();
  await hal.shows('#mail-count', '0 letters');
  await hal.shows('#bag-count', '5 / 60');
  assert.equal(await hal.tiles('Sword').count(), 2);
});

realmTest("the stairs lead to a guild's own crypt, and its portal leads back", async ({ join }) => {
  async function use(player, kind, space) {
    await player.page.keyboard.press('Escape');
    const gateway = await until(`the ${kind}`, () => player.nearest((actor) => actor.kind === kind));
    return player.insist(gateway, (view) => view.space === space);
  }
  const jo = await join('Jo');
  const kit = await join('Kit');
  await jo.enlist('found', 'Moles');
  const crypt = await use(jo, 'Stairs', 'crypt');
  await until('the count of monsters', async () => /^\d+ monsters left$/.test(await jo.page.textContent('#delve')));

  assert.notEqual((await use(kit, 'Stairs', 'crypt')).instance, crypt.instance);
  await use(kit, 'Portal', 'meadow');
  await kit.page.waitForSelector('#delve', { state: 'hidden' });
  await kit.enlist('join', 'Moles');
  assert.equal((await use(kit, 'Stairs', 'crypt')).instance, crypt.instance);
  await kit.sees(jo, Boolean);
});
