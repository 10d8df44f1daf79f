import assert from 'node:assert/strict';
import { Player } from './support/player.js';
import { FaultyProxy } from './support/proxy.js';
import { grant, realmTest, server } from './support/realm.js';
import { until } from './support/until.js';

const TITLES = '#lots strong';
const PRICES = '#lots .amount';
const STAKES = '#lots em';
const OWN_STAKES = '#stakes :is(strong, em)';
const ENDINGS = '#endings p';
const NEWEST_ENDING = '#endings article:first-child p';

async function openTab(player, tab) {
  await player.open('auction');
  await player.page.click(`#auction-tabs [value=${tab}]`);
}

/** Collects the feed's lines from now on, since each fades after a few seconds. Returns a function that reads them. */
async function recordFeed({ page }) {
  const lines = await page.evaluateHandle(() => {
    const lines = [];
    const observer = new MutationObserver((changes) => {
      for (const { addedNodes } of changes) lines.push(...[...addedNodes].map((line) => line.textContent));
    });
    observer.observe(document.getElementById('feed'), { childList: true });
    return lines;
  });
  return () => lines.jsonValue();
}

const announces = (feed, line) => until(`the feed to say "${line}"`, async () => (await feed()).includes(line));

async function sell(player, item, price) {
  await player.open('auction');
  await player.page.click('#new-lot');
  const option = player.page.locator('#sell-item option', { hasText: item }).first();
  await player.page.selectOption('#sell-item', { value: await option.getAttribute('value') });
  await player.page.fill('#sell-price', String(price));
  await player.page.click('#send-lot');
}

async function bid({ page }, gold) {
  if (!(await page.isVisible('#bid'))) await page.click('#lots button');
  await page.fill('#bid-gold', String(gold));
  await page.click('#send-bid');
}

/** Makes a call past the page's forms. Returns its `reply`, or the `code` of its failure. */
function callBySdk({ page }, name, args) {
  return page.evaluate(
    async ([name, args]) => {
      const { session } = await import('./main.js');
      const { reply, failure } = await session.attempt(name, args);
      return { reply, code: failure?.code };
    },
    [name, args],
  );
}

const keysOf = (player, name) =>
  player.tiles(name).evaluateAll((tiles) => tiles.map(({ id }) => Number(id.replace('item-', ''))));

/**
 * Auctions the seller's sword for a few seconds, which the form does not offer, and runs `act` meanwhile. If `act`
 * returns false because it came too late, the unsold sword goes up again for twice as long.
 */
async function duringShortAuction(seller, act) {
  for (let seconds = 2; seconds <= 32; seconds *= 2) {
    await until('a sword to sell', () => seller.tiles('Sword').count());
    const [item] = await keysOf(seller, 'Sword');
    const { reply: auction, code } = await callBySdk(seller, 'Sell', { item, price: 5, seconds });
    assert.equal(code, undefined);
    if (await act(auction)) return;
    await seller.shows('#auction-count', '');
  }
  assert.fail('every auction closed too soon');
}

realmTest('heroes outbid each other, learn why a bid fails, and see it anywhere', async ({ join, switchBrowser }) => {
  const ann = await join('Ann');
  await ann.page.keyboard.press('a');
  await ann.shows('#lots', 'Nothing is for sale yet.');
  await openTab(ann, 'dealings');
  await ann.shows('#stakes', 'You have no open auctions or bids.');
  await ann.shows('#endings', 'Nothing has ended yet.');
  await sell(ann, 'Nothing', 10);
  await ann.shows('#notice', 'Choose an item to sell.');
  await ann.page.click('#sell .back');
  await sell(ann, 'Pouch 1', 10);
  await ann.lists(OWN_STAKES, ['Pouch', 'Your auction']);
  await ann.shows('#bag-count', '1 / 60');

  await ann.reloadInto('auction');
  await ann.lists(STAKES, ['Your auction']);
  await ann.shows('#auction-count', 'Selling 1');
  assert.equal(await ann.page.locator('#lots button').count(), 0);

  let bob = await join('Bob');
  await grant(bob, 50);
  await bob.open('auction');
  await bob.shows('#lots .held', 'With Potion +2, Potion +2');
  assert.match(await bob.page.textContent('#lots time'), /^(1 h|5\d min) left$/);
  await bid(bob, 9);
  await bob.shows('#notice', 'The bid must be 10 gold at least.');
  await bid(bob, 51);
  await bob.shows('#notice', 'There is not that much gold.');
  await bid(bob, 20);
  await bob.lists(STAKES, ['Your bid of 20 leads']);
  await bob.shows('#gold', '30');
  await ann.lists(PRICES, ['21']);
  await ann.page.close();

  bob = await switchBrowser(bob);
  await bob.open('auction');
  await bob.lists(STAKES, ['Your bid of 20 leads']);
  await bob.lists(OWN_STAKES, ['Pouch', 'Your bid of 20 leads']);
  const feed = await recordFeed(bob);

  const cleo = await join('Cleo');
  await grant(cleo, 2000);
  await cleo.open('auction');
  await bid(cleo, 1500);
  await cleo.lists(STAKES, ['Your bid of 1,500 leads']);
  const outbid = 'You were outbid for Pouch. Your 20 gold came back.';
  await announces(feed, outbid);
  await bob.lists(PRICES, ['1,501']);
  await bob.lists(STAKES, []);
  await bob.shows('#gold', '50');

  await bob.reloadInto('auction');
  await openTab(bob, 'dealings');
  await bob.lists(ENDINGS, [outbid]);
  await bob.lists(OWN_STAKES, []);
  assert.equal(await bob.page.textContent('#feed'), '');
});

realmTest('a closed auction refuses a late bid, or pays both sides and tells them', async ({ join, switchBrowser }) => {
  const dara = await join('Dara');
  const eli = await join('Eli');
  await grant(eli, 100);
  await openTab(dara, 'dealings');
  await eli.open('auction');
  await eli.page.selectOption('#lot-sort', 'Sword');
  await eli.shows('#lots', 'No swords are for sale.');
  const daraFeed = await recordFeed(dara);
  const eliFeed = await recordFeed(eli);

  await duringShortAuction(dara, async (auction) => {
    // Coming back to the tab asks for the list at once.
    await openTab(eli, 'dealings');
    await eli.page.waitForSelector('#dealings');
    await openTab(eli, 'browse');
    await eli.page.waitForSelector('#browse');
    await until('the list to load', async () => (await eli.page.textContent('#lots')) !== 'Loading…');
    await eli.page.evaluate((id) => document.getElementById(id)?.click(), `bid-${auction}`);
    return eli.page.isVisible('#bid');
  });
  await announces(daraFeed, 'Nobody bid for Sword +1. It came back to your bag.');
  await eli.shows('#bid-lot time', 'Closed');
  await bid(eli, 45);
  await eli.shows('#notice', 'That auction has closed.');
  await eli.shows('#lots', 'No swords are for sale.');

  await duringShortAuction(dara, async (auction) => {
    const { code } = await callBySdk(eli, 'Bid', { auction, gold: 40 });
    assert.ok(code === undefined || code === 'auction_closed', code);
    return code === undefined;
  });
  const sold = 'You sold Sword +1 for 40 gold.';
  const won = 'You won Sword +1 for 40 gold.';
  await announces(daraFeed, sold);
  await eli.lists(ENDINGS, [won]);
  assert.deepEqual(await eliFeed(), [won]);
  await eli.shows('#bag-count', '5 / 60');
  await eli.shows('#gold', '60');

  const daraElsewhere = await switchBrowser(dara);
  await daraElsewhere.shows(NEWEST_ENDING, sold);
  await daraElsewhere.lists(OWN_STAKES, []);
  await daraElsewhere.shows('#gold', '40');
});

realmTest('a bid whose answer is lost shows as leading after a reload', async ({ t, profile, join }) => {
  const hal = await join('Hal');
  await sell(hal, 'Potion +2', 10);
  await hal.page.selectOption('#lot-sort', 'Potion');
  const proxy = await FaultyProxy.before(server, t);
  const ida = await Player.join(profile, proxy.url, 'Ida');
  await grant(ida, 100);
  await ida.open('auction');
  await ida.page.selectOption('#lot-sort', 'Potion');
  await ida.lists(TITLES, ['Potion +2']);
  await bid(ida, 10);
  await ida.lists(STAKES, ['Your bid of 10 leads']);

  await ida.page.click('#lots button');
  proxy.swallow('down');
  await bid(ida, 30);
  await hal.lists(PRICES, ['31']);

  // The page is left before the connections are cut, or else it would resume and get its answer.
  await ida.page.goto('about:blank');
  proxy.cut();
  await ida.page.goto(proxy.url);
  await ida.open('auction');
  await ida.page.selectOption('#lot-sort', 'Potion');
  await ida.lists(PRICES, ['31']);
  await ida.shows('#gold', '70');
  await ida.lists(OWN_STAKES, ['Potion +2', 'Your bid of 30 leads']);
  await ida.lists(ENDINGS, []);
});

realmTest('a long list has pages, and a hero is told of its limit', async ({ join }) => {
  const gems = JSON.stringify({ gold: 0, items: Array(21).fill('Gem') });
  await server.ctl('gifts', 'create', 'gems', gems, '--code', 'GEMS', '--per-code', '2');
  const finn = await join('Finn');
  const gil = await join('Gil');
  for (const player of [finn, gil]) {
    await player.open('rewards');
    await player.page.fill('#gift-code', 'GEMS');
    await player.page.click('#send-code');
    await player.shows('#bag-count', '25 / 60');
  }

  for (const item of (await keysOf(finn, 'Gem')).slice(1)) {
    await callBySdk(finn, 'Sell', { item, price: 7, seconds: 3600 });
  }
  await sell(finn, 'Gem +1', 7);
  await finn.shows('#notice', 'A hero has at most 20 auctions at a time.');

  await sell(gil, 'Gem +1', 99);
  await gil.page.selectOption('#lot-sort', 'Gem');
  await gil.lists(PRICES, Array(20).fill('7'));
  await gil.page.click('#next-lots');
  await gil.lists(PRICES, ['99']);
  await gil.shows('#lot-page', 'Page 2');
  assert.equal(await gil.page.isDisabled('#next-lots'), true);
  await gil.page.click('#previous-lots');
  await gil.lists(TITLES, Array(20).fill('Gem +1'));
});

realmTest('a hero that leads in 100 auctions is told why it cannot bid again', async ({ join }) => {
  const shields = JSON.stringify({ gold: 0, items: Array(20).fill('Shield') });
  await server.ctl('gifts', 'create', 'shields', shields, '--code', 'SHIELDS', '--per-code', '5');
  const jon = await join('Jon');
  await grant(jon, 200);

  // The five sellers are bare clients, because five more pages would be slow.
  await jon.page.evaluate(async (url) => {
    const { Client } = await import('./sdk/index.js');
    const { session } = await import('./main.js');
    for (let count = 0; count < 5; count++) {
      const seller = new Client();
      await seller.connect(url, { name: `Seller ${count}` });
      while (!seller.player?.get('Bag', 'items')) await new Promise(requestAnimationFrame);
      await seller.call('RedeemCode', { code: 'SHIELDS' });
      const shields = () => Object.entries(seller.player.get('Bag', 'items')).filter(([, it]) => it.sort === 'Shield');
      while (shields().length < 20) await new Promise(requestAnimationFrame);
      const sellAndBid = async ([key]) => {
        const auction = await seller.call('Sell', { item: Number(key), price: 1, seconds: 3600 });
        await session.client.call('Bid', { auction, gold: 1 });
      };
      await Promise.all(shields().slice(0, 20).map(sellAndBid));
      seller.close();
    }
  }, server.webSocketUrl);

  await jon.open('auction');
  await jon.lists('#stakes em', Array(100).fill('Your bid of 1 leads'));
  await bid(jon, 100);
  await jon.shows('#notice', 'A hero takes part in at most 100 auctions at a time.');
  await jon.shows('#gold', '100');
});
