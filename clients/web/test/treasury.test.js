import assert from 'node:assert/strict';
import { grant, realmTest } from './support/realm.js';

/** `how` is 'deposit' or 'withdraw'. */
async function transfer({ page }, how, gold) {
  if (!(await page.isVisible('#transfer'))) await page.click('#treasury summary');
  await page.fill('#transfer-gold', String(gold));
  await page.click(`#${how}`);
}

realmTest('any member pays into the treasury, and only the leader of the day takes out', async ({ join }) => {
  const ann = await join('Ann');
  const bob = await join('Bob');
  await ann.enlist('found', 'Owls');
  await bob.enlist('join', 'Owls');
  await bob.shows('#treasury-gold', 'Empty');

  await grant(bob, 1500);
  await transfer(bob, 'deposit', 1501);
  await bob.shows('#notice', 'There is not that much gold.');
  await transfer(bob, 'deposit', 1200);
  await bob.shows('#notice', 'You paid in 1,200 gold.');
  await bob.shows('#gold', '300');
  await ann.shows('#treasury-gold', '1,200');
  assert.equal(await bob.page.isVisible('#withdraw'), false);

  await transfer(ann, 'withdraw', 1201);
  await ann.shows('#notice', 'There is not that much gold.');
  await transfer(ann, 'withdraw', 200);
  await ann.shows('#gold', '200');
  await bob.reloadInto('guild');
  await bob.shows('#treasury-gold', '1,000');

  await ann.page.click('#leave-guild');
  await ann.page.getByRole('button', { name: 'Sure?' }).click();
  await transfer(bob, 'withdraw', 1000);
  await bob.shows('#gold', '1,300');
  await bob.shows('#treasury-gold', 'Empty');
});
