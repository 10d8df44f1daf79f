// A double click and its relatives count as one press in Realm's page.
import assert from 'node:assert/strict';
import { GESTURE_OPTIONS, HASTY, SINGLE, perform, twoQuickClicks } from './support/gestures.js';
import { Player } from './support/player.js';
import { realmTest, server } from './support/realm.js';

const pressTest = (title, body) => realmTest(title, body, GESTURE_OPTIONS);

/** A double click must only arm the button, and a click after it must make the call. */
async function confirmAfterDoubleClick(player, button, call) {
  await perform(HASTY['a double click'], player.page, button);
  assert.deepEqual([await button.textContent(), player.callsOf(call)], ['Sure?', 0]);
  await perform(SINGLE['a click'], player.page, button);
}

pressTest('no hasty gesture deletes a hero', async ({ profile }) => {
  const ann = await Player.signIn(profile, server.url, 'Ann');
  await ann.create('Ann');
  const button = ann.card('Ann').locator('.quiet');
  for (const [name, gesture] of Object.entries({ ...HASTY, twoQuickClicks })) {
    await perform(gesture, ann.page, button);
    assert.deepEqual([await button.allTextContents(), ann.callsOf('DeleteHero')], [['Sure?'], 0], name);
    await button.blur();
  }
  await confirmAfterDoubleClick(ann, button, 'DeleteHero');
  await ann.lists('#cards strong', []);
  assert.equal(ann.callsOf('DeleteHero'), 1);
});

pressTest('a second press after a pause discards an item, by mouse, touch or key', async ({ join }) => {
  const bob = await join('Bob');
  await bob.open('bag');
  const button = bob.page.locator('#chosen .quiet');
  let left = 4;
  for (const [name, press] of Object.entries(SINGLE)) {
    await bob.page.locator('#items .tile').last().click();
    await perform(HASTY['a double click'], bob.page, button);
    assert.deepEqual(await button.allTextContents(), ['Sure?'], name);
    await perform(press, bob.page, button);
    left -= 1;
    await bob.shows('#bag-count', `${left} / 60`);
  }
  assert.equal(bob.callsOf('Discard'), 4);
});

pressTest('a double click does not accept a trade or leave a guild, and withdraws one offer', async ({ join }) => {
  const cleo = await join('Cleo');
  const dara = await join('Dara');
  await cleo.open('trade');
  for (const item of ['Sword +1', 'Pouch 1']) {
    await cleo.page.click('#new-offer');
    await cleo.page.fill('#trade-to', 'Dara');
    await cleo.page.selectOption('#trade-item', { label: item });
    await cleo.page.click('#send-offer');
  }
  await cleo.shows('#trade-count', '2 offers');

  // The second click comes once the other offer has moved under the pointer.
  const { mouse } = cleo.page;
  await cleo.page.getByText('Withdraw').last().click();
  await cleo.shows('#trade-count', '1 offer');
  assert.equal(await cleo.page.locator('#offers button:hover').textContent(), 'Withdraw');
  await mouse.down({ clickCount: 2 });
  await mouse.up({ clickCount: 2 });

  await dara.open('trade');
  await dara.shows('#trade-count', '1 offer');
  await confirmAfterDoubleClick(dara, dara.page.locator('#offers button').last(), 'AcceptTrade');
  await dara.shows('#notice', 'Your trade with Cleo is done.');
  assert.equal(cleo.callsOf('CancelTrade'), 1);

  await dara.enlist('found', 'Owls');
  await confirmAfterDoubleClick(dara, dara.page.locator('#leave-guild'), 'LeaveGuild');
  await dara.page.waitForSelector('#enlist');
});
