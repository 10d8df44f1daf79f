import assert from 'node:assert/strict';
import { realmTest } from './support/realm.js';

async function offer(player, { to, item = 'Nothing', gold = '', price = '' }) {
  const { page } = player;
  await player.open('trade');
  await page.click('#new-offer');
  await page.fill('#trade-to', to);
  await page.selectOption('#trade-item', { label: item });
  await page.fill('#trade-gold', String(gold));
  await page.fill('#trade-price', String(price));
  await page.click('#send-offer');
}

const press = ({ page }, label) => page.locator('#offers').getByRole('button', { name: label }).click();

async function accept(player) {
  await press(player, 'Accept');
  await press(player, 'Sure?');
}

/** The other hero, what this one gets, and what it gives. */
const TERMS = '#offers strong, #offers dd';

realmTest('two heroes trade an item for gold, and then the gold back as a gift', async ({ join }) => {
  const bob = await join('Bob');
  await bob.equip('Sword');
  const { gold } = (await bob.insist(await bob.slay(), ({ hero }) => hero.gold > 0)).hero;
  const ann = await join('Ann');
  // The monster may have dropped an item too.
  await bob.open('bag');
  const items = await bob.page.evaluate(() => parseInt(document.querySelector('#bag-count').textContent));
  await bob.page.keyboard.press('Escape');

  await offer(ann, { to: 'Bob', item: 'Pouch 1', price: gold });
  await ann.lists(TERMS, ['To Bob', `${gold}`, 'Pouch with Potion +2, Potion +2']);
  await ann.shows('#bag-count', '1 / 60');
  await bob.lists('#feed .announcement', ['Ann offers you a trade.']);
  await bob.page.keyboard.press('t');
  await bob.lists(TERMS, ['From Ann', 'Pouch with Potion +2, Potion +2', `${gold}`]);
  const badges = await Promise.all([ann, bob].map(({ page }) => page.getAttribute('#open-trade', 'data-count')));
  assert.deepEqual(badges, ['0', '1']);

  await ann.page.keyboard.press('Escape');
  await accept(bob);
  await ann.lists('#feed .announcement', ['Your trade with Bob is done.']);
  await bob.shows('#notice', 'Your trade with Ann is done.');
  await ann.shows('#gold', `${gold}`);
  await bob.shows('#gold', '0');
  await bob.shows('#bag-count', `${items + 3} / 60`);

  await offer(ann, { to: 'Bob', gold });
  await bob.lists(TERMS, ['From Ann', `${gold}`, 'Nothing']);
  await accept(bob);
  await bob.shows('#gold', `${gold}`);
  await ann.shows('#gold', '0');
  for (const player of [ann, bob]) await player.shows('#trade-count', '0 offers');
});

realmTest('an offer that fails says why and gives the item back, and names stay text', async ({ join }) => {
  const cleo = await join('Cleo');
  const mallory = await join('<img src=x onerror=alert(1)>');
  const swordIsBack = async (why) => {
    await mallory.shows('#notice', why);
    await mallory.shows('#trade-count', '0 offers');
    await mallory.shows('#bag-count', '4 / 60');
  };

  await offer(mallory, { to: 'Cleo', item: 'Sword +1', price: 1500 });
  await cleo.open('trade');
  await cleo.lists(TERMS, [`From ${mallory.name}`, 'Sword +1', '1,500']);
  await accept(cleo);
  await cleo.shows('#notice', 'You do not have that much gold.');
  await press(cleo, 'Decline');
  await cleo.shows('#notice', `No trade with ${mallory.name}. The trade was called off.`);
  await swordIsBack('No trade with Cleo. The trade was called off.');

  await offer(mallory, { to: 'Nobody', item: 'Sword +1' });
  await swordIsBack('No trade with Nobody. No hero has that name.');

  await offer(mallory, { to: 'Cleo', item: 'Sword +1' });
  await cleo.shows('#trade-count', '1 offer');
  assert.equal(await cleo.page.locator('img[src=x]').count(), 0);
  await press(mallory, 'Withdraw');
  await swordIsBack('No trade with Cleo. The trade was called off.');
  await cleo.shows('#trade-count', '0 offers');

  await offer(cleo, { to: 'Cleo' });
  await cleo.shows('#notice', 'Offer something, or name a price.');
  await cleo.page.fill('#trade-price', '1');
  await cleo.page.click('#send-offer');
  await cleo.shows('#notice', 'A trade takes two.');
  assert.equal(await cleo.page.inputValue('#trade-price'), '1');
});
