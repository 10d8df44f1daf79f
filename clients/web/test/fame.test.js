import assert from 'node:assert/strict';
import { grant, realmTest } from './support/realm.js';
import { until } from './support/until.js';

/** The name, the presence, the title and the kills. */
const PROFILE = '#profile article :is(strong, small, em, p)';

async function openTab(player, tab) {
  await player.open('fame');
  await player.page.click(`#fame-tabs [value=${tab}]`);
}

async function takeTitle({ page }, title) {
  await page.fill('#new-title', title);
  await page.click('#take-title');
}

async function lookUp({ page }, name) {
  await page.fill('#look-up-name', name);
  await page.press('#look-up-name', 'Enter');
}

realmTest('a kill puts a hero on the leaderboard, whose names are text and lead to profiles', async ({ join }) => {
  const ann = await join('<img src=x>');
  await ann.page.keyboard.press('f');
  await ann.shows('#ranks', 'Nobody has slain a monster this week.');
  await ann.equip('Sword');
  await ann.slay();
  // A walk ends any fight with a second monster, so that the count then stands.
  await ann.walkTo(await ann.standStill());
  await grant(ann, 1);
  await ann.shows('#gold', '1');
  await openTab(ann, 'profiles');
  const slain = await ann.page.textContent('#profile p');
  assert.match(slain, /^[1-9] monsters? slain in all$/);
  const row = ['1', ann.name, slain[0]];

  await ann.reloadInto('fame');
  await ann.lists('#ranks [aria-current] td', row);
  await ann.shows('#fame-count', '1 hero ranked');
  await openTab(ann, 'around');
  await ann.lists('#ranks [aria-current] td', row);

  const bob = await join('Bob');
  await openTab(bob, 'around');
  await bob.shows('#ranks', 'Slay a monster to get a rank this week.');
  await openTab(bob, 'top');
  await bob.lists('#ranks td', row);
  assert.equal(await bob.page.locator('#ranks [aria-current]').count(), 0);
  await bob.page.click('#ranks button');
  await bob.lists(PROFILE, [ann.name, 'Online', 'No title', slain]);
  assert.equal(await bob.page.locator('img[src=x]').count(), 0);
});

realmTest('a title has one holder, outlasts a reload, and shows while its hero is offline', async ({ join }) => {
  const cleo = await join('Cleo');
  const dara = await join('Dara');
  await openTab(cleo, 'profiles');
  await takeTitle(cleo, 'THE <b>BOLD</b>');
  await cleo.shows('#title-result', 'The title is yours.');
  await takeTitle(cleo, 'The <b>Bold</b>');
  await cleo.shows('#profile em', 'The <b>Bold</b>');
  await cleo.shows('#title-result', 'The title is yours.');
  await takeTitle(cleo, 'The <b>Bold</b>');
  await cleo.shows('#title-result', 'That is your title already.');
  await cleo.reloadInto('fame');
  await openTab(cleo, 'profiles');
  await cleo.lists(PROFILE, ['Cleo', 'You', 'The <b>Bold</b>', '0 monsters slain in all']);

  await openTab(dara, 'profiles');
  await takeTitle(dara, 'the <b>bold</b>');
  await dara.shows('#title-result', 'Another hero has that title.');
  await takeTitle(dara, 'Sh\u200by');
  await dara.shows('#title-result', 'A name cannot have invisible characters.');

  await lookUp(dara, 'Nobody');
  await dara.shows('#profile', 'No hero has that name.');
  await cleo.retire();
  await lookUp(dara, 'Cleo');
  await dara.lists(PROFILE, ['Cleo', 'Offline', 'The <b>Bold</b>', '0 monsters slain in all']);
  assert.equal(await dara.page.isVisible('#entitle'), false);

  await dara.page.click('#own-profile');
  await until('the form for a title', () => dara.page.isVisible('#entitle'));
  await dara.lists(PROFILE, ['Dara', 'You', 'No title', '0 monsters slain in all']);
});
