import assert from 'node:assert/strict';
import { Player } from './support/player.js';
import { realmTest, server, shop } from './support/realm.js';
import { Server } from './support/server.js';
import { until } from './support/until.js';

const WAITING = '1 receipt is waiting for the shop to confirm.';
const ORDERS = '#purchases-paid bdi';

async function redeem(player, code, result) {
  await player.open('rewards');
  await player.page.fill('#gift-code', code);
  await player.page.click('#send-code');
  await player.shows('#gift-result', result);
}

async function collect(player, receipt, result) {
  await player.open('rewards');
  await player.page.fill('#receipt', receipt);
  await player.page.click('#send-receipt');
  await player.shows('#purchase-result', result);
}

realmTest('the daily reward pays once, and then counts down, also after a reload', async ({ join }) => {
  const ann = await join('Ann');
  await ann.page.waitForSelector('#open-rewards[data-count="1"]');
  await ann.page.keyboard.press('r');
  await ann.page.click('#claim-daily');
  await ann.shows('#daily-result', 'You got 25 gold.');

  await ann.reloadInto('rewards');
  await ann.shows('#gold', '25');
  await ann.page.waitForSelector('#open-rewards[data-count="0"]');
  assert.match(await ann.page.textContent('#daily-state'), /^Claimed\. The next is in \d+ (h|min|s)/);
  assert.equal(await ann.page.isVisible('#claim-daily'), false);

  // The button shows too early if the estimate of the server's clock is off.
  await ann.page.locator('#claim-daily').dispatchEvent('click');
  await ann.shows('#daily-result', "You have had today's reward.");
});

realmTest('a gift code pays once, and each refusal says why', async ({ join }) => {
  const gift = JSON.stringify({ gold: 1200, items: ['Potion', 'Gem', 'Potion'] });
  await server.ctl('gifts', 'create', 'launch', gift, '--code', 'WELCOME');
  await server.ctl('gifts', 'create', 'old', gift, '--code', 'BYGONE');
  await server.ctl('gifts', 'expire', 'old');

  const bob = await join('Bob');
  await redeem(bob, 'NOPE', 'There is no such code.');
  await redeem(bob, 'BYGONE', 'That code has expired.');
  await redeem(bob, ' wel-come ', 'You got 1,200 gold, 2 × Potion and 1 × Gem.');

  await bob.reloadInto('rewards');
  await redeem(bob, 'WELCOME', 'You have had that gift.');
  await bob.shows('#gold', '1,200');
  await bob.shows('#bag-count', '7 / 60');
  await redeem(await join('Cleo'), 'WELCOME', 'That code has been used.');
});

realmTest('a receipt pays once, and each refusal says why', async ({ join }) => {
  shop.orders.set('paid', { order: 'A-1', gold: 5000 });
  shop.orders.set('hollow', { order: 'A-2', gold: 0 });
  shop.orders.set('garbled', { order: 'A-3', gold: 'lots' });

  const dara = await join('Dara');
  await collect(dara, 'forged', 'The shop does not know that receipt.');
  await collect(dara, 'hollow', 'The shop has named no valid order.');
  const nonsense = 'The shop gave an answer that makes no sense. Keep your receipt, and try again later.';
  await collect(dara, 'garbled', nonsense);
  await dara.shows('#purchases-paid', 'No paid purchases yet.');
  await collect(dara, 'paid', 'You got 5,000 gold.');
  assert.deepEqual(shop.requests.at(-1), { receipt: 'paid', hero: (await dara.look()).hero.id });

  await dara.reloadInto('rewards');
  assert.equal(await dara.page.inputValue('#receipt'), '');
  await collect(dara, 'paid', 'That receipt has been used.');
  await dara.shows('#gold', '5,000');
  await dara.lists(ORDERS, ['A-1']);
  await dara.shows('#purchases-pending', '');
});

realmTest('a purchase shows as waiting and then as paid, in any browser', async ({ t, join, switchBrowser }) => {
  shop.orders.set('slow', { order: '<b>B-1</b>', gold: 300 });
  shop.orders.set('quick', { order: 'B-2', gold: 20 });
  shop.isDown = true;
  t.after(() => (shop.isDown = false));
  let eli = await join('Eli');
  await collect(eli, 'slow', '');
  await eli.shows('#purchases-pending', WAITING);
  await until('the shop to be asked', () => shop.requests.some(({ receipt }) => receipt === 'slow'));

  await eli.reloadInto('rewards');
  await eli.shows('#purchases-pending', WAITING);
  eli = await switchBrowser(eli);
  await eli.open('rewards');
  await eli.shows('#purchases-pending', WAITING);

  shop.isDown = false;
  await eli.lists(ORDERS, ['<b>B-1</b>']);
  await eli.shows('#purchases-pending', '');
  await collect(eli, 'slow', 'That receipt has been used.');
  await collect(eli, 'quick', 'You got 20 gold.');
  await eli.reloadInto('rewards');
  await eli.lists(ORDERS, ['B-2', '<b>B-1</b>']);
  await eli.lists('#purchases-paid .amount', ['20', '300']);
  await eli.shows('#gold', '320');
});

realmTest('a world with no shop says so', async ({ t, profile }) => {
  const shopless = new Server();
  t.after(() => shopless.discard());
  await shopless.start();
  await collect(await Player.join(profile, shopless.url, 'Finn'), 'paid', 'This realm has no shop.');
});
