// Realm's page sends nothing twice when a connection breaks, and says when it cannot know an outcome.
import assert from 'node:assert/strict';
import { logInElsewhere } from './support/browser.js';
import { Player } from './support/player.js';
import { FaultyProxy } from './support/proxy.js';
import { realmTest, server } from './support/realm.js';
import { until } from './support/until.js';

async function joinByProxy(t, profile, name) {
  const proxy = await FaultyProxy.before(server, t);
  return { proxy, player: await Player.join(profile, proxy.url, name) };
}

/** Ends a player's session, so that no answer that is still owed can come. */
async function endSession(proxy, player) {
  await logInElsewhere(player.page, server);
  proxy.cut();
  await player.shows('#banner-title', 'Logged in elsewhere');
}

/** A last letter comes after any that was doubled, so its arrival shows that there is none. */
async function assertInbox(sender, receiver, texts) {
  await sender.write({ to: receiver.name, text: 'Last' });
  await sender.page.click('#send-mail');
  const shown = receiver.page.locator('#letters p');
  await until('the last letter', async () => (await shown.allTextContents()).includes('Last'));
  assert.deepEqual(await shown.allTextContents(), ['Last', ...texts]);
}

realmTest(
  'a form stays locked for as long as an outage keeps its call',
  async ({ t, profile }) => {
    const { proxy, player: ann } = await joinByProxy(t, profile, 'Ann');
    await ann.write({ to: 'Ann', text: 'Once' });
    proxy.sever();
    await ann.shows('#status', 'Reconnecting…');
    await ann.page.click('#send-mail');
    // Longer than the SDK waits while it is connected, and shorter than it tries to resume.
    await ann.page.clock.fastForward(35_000);
    await ann.page.click('#send-mail');
    assert.equal(await ann.page.textContent('#send-mail'), 'Waiting…');
    assert.equal(await ann.page.isEditable('#mail-text'), false);

    proxy.mend();
    await ann.shows('#notice', 'Your letter is on its way to Ann.');
    assert.equal(await ann.page.textContent('#send-mail'), 'Send');
    assert.equal(ann.callsOf('SendMail'), 1);
  },
  { hasClock: true },
);

realmTest('a letter whose answer is lost comes back after a reload, and goes once', async ({ t, profile, join }) => {
  const { proxy, player: cleo } = await joinByProxy(t, profile, 'Cleo');
  const dara = await join('Dara');
  await cleo.write({ to: 'Dara', text: 'Once', item: 'Sword +1' });
  proxy.swallow('down');
  await cleo.page.click('#send-mail');
  await dara.shows('#mail-count', '1 letter');

  proxy.sever();
  await cleo.page.goto('about:blank');
  proxy.mend();
  await cleo.page.goto(proxy.url);
  await cleo.look();
  await cleo.open('mail');
  await cleo.page.waitForSelector('#mail-doubt');
  assert.equal(await cleo.page.inputValue('#mail-text'), 'Once');
  await cleo.page.click('#send-mail');
  await cleo.shows('#notice', 'Your letter is on its way to Dara.');
  await assertInbox(cleo, dara, ['Once']);
});

realmTest('a letter that is changed after a lost answer is not passed off as sent', async ({ t, profile, join }) => {
  const { proxy, player: eli } = await joinByProxy(t, profile, 'Eli');
  const finn = await join('Finn');
  await eli.write({ to: 'Finn', text: 'First' });
  proxy.swallow('down');
  await eli.page.click('#send-mail');
  await finn.shows('#mail-count', '1 letter');
  await endSession(proxy, eli);
  assert.match(await eli.page.textContent('#doubt-text'), /your letter to Finn may have been sent/);
  await eli.page.click('#doubt-close');

  await eli.page.click('#reconnect');
  await eli.page.waitForSelector('#banner', { state: 'hidden' });
  await eli.look();
  await eli.open('mail');
  await eli.page.fill('#mail-text', 'Second');
  await eli.page.click('#send-mail');
  await eli.shows('#doubt-text', 'This letter had been sent already, perhaps without your changes. Nothing was sent now.');
  await eli.page.click('#doubt-close');
  await eli.page.click('#send-mail');
  await eli.shows('#notice', 'Your letter is on its way to Finn.');
  await assertInbox(eli, finn, ['Second', 'First']);
});

realmTest('an offer whose answer is lost is said to be perhaps made', async ({ t, profile }) => {
  const { proxy, player: gil } = await joinByProxy(t, profile, 'Gil');
  await gil.open('trade');
  await gil.page.click('#new-offer');
  await gil.page.fill('#trade-to', 'Ann');
  await gil.page.fill('#trade-price', '5');
  proxy.swallow('down');
  await gil.page.click('#send-offer');
  await endSession(proxy, gil);
  await gil.page.waitForSelector('#doubt');
  assert.match(await gil.page.textContent('#doubt-text'), /it may have happened/);
});
