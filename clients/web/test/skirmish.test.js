import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { checkNotice, launchBrowser, logInElsewhere, openProfile } from './support/browser.js';
import { Commander } from './support/commander.js';
import { GESTURE_OPTIONS, HASTY, SINGLE, perform, twoQuickClicks } from './support/gestures.js';
import { serveUnder } from './support/prefix.js';
import { FaultyProxy } from './support/proxy.js';
import { Server } from './support/server.js';
import { until } from './support/until.js';

const server = new Server('skirmish');
let browser;
before(async () => ([browser] = await Promise.all([launchBrowser(), server.start()])));
after(() => Promise.all([browser?.close(), server.discard()]));

const isNear = (a, b) => Math.hypot(a.x - b.x, a.z - b.z) < 1.5;
const count = ({ bodies }, wanted) => bodies.filter(({ kind }) => kind === wanted).length;

/** A test with a fresh browser profile, and so fresh accounts, whose pages must throw nothing. */
function skirmishTest(title, body, profileOptions) {
  test(title, async (t) => {
    const errors = [];
    const profile = await openProfile(browser, errors, {
      viewport: { width: 900, height: 760 },
      deviceScaleFactor: 0.5,
      ...profileOptions,
    });
    try {
      await body({ t, join: (name, url = server.url) => Commander.join(profile, url, name) });
      assert.deepEqual(errors, []);
    } catch (error) {
      t.diagnostic(`page errors: ${errors.map(({ stack }) => stack).join('\n')}\nserver output: ${server.output}`);
      throw error;
    } finally {
      await profile.close();
    }
  });
}

/** Brings a host and a ready guest into a new room of four seats. */
async function meetInRoom(join, hostName, guestName, guestUrl) {
  const room = `${hostName}'s room`;
  const host = await join(hostName);
  await host.page.selectOption('#new-capacity', '4');
  await host.submit('#new-name', room);

  const guest = await join(guestName, guestUrl);
  await guest.enterRoom(room);
  await host.shows('#seats span', 'Host', 'Ready');
  return [host, guest];
}

skirmishTest('two players go from a room through a match to the hub, and their markup stays text', async ({ join }) => {
  const name = '<img src=x onerror=alert(1)>';
  const room = '<img src=y>"&amp;</b>';
  const ann = await join(name);
  const bob = await join('Bob');
  const assertNoMarkup = async () => {
    for (const { page } of [ann, bob]) assert.equal(await page.locator('img').count(), 0);
  };
  await ann.submit('#new-name', room);
  await ann.shows('#room-name', room);
  await bob.shows('#rooms li > *', room, name, '1/2', 'Join');
  await bob.submit('#new-name', room.toUpperCase());
  await bob.shows('#toast', 'A room has that name already.');
  await assertNoMarkup();

  await bob.click('#rooms button');
  await ann.shows('#seats b', name, 'Bob');
  await ann.click('#start');
  await ann.shows('#toast', 'Bob is not ready.');
  await bob.click('#ready');
  await ann.shows('#seats span', 'Host', 'Ready');
  await ann.click('#start');

  await ann.recruit('13');
  await bob.shows('.names bdi', name, 'Bob');
  await bob.recruit('2');
  await ann.drag({ x: 6.8, z: 12 }, { x: 13, z: 20 });
  const goal = { x: 14, z: 17 };
  await ann.clickAt(goal, 'right');
  const view = await ann.sees('both to arrive', ({ army }) => army.every((unit) => isNear(unit, goal)));
  assert.equal(count(view, 'Unit'), 2, "the fog hides Bob's archer");

  await bob.surrender();
  await Promise.all([ann.shows('#outcome-title', 'Victory'), bob.shows('#outcome-title', 'Defeat')]);
  await ann.shows('#record', '1 played, 1 won');
  await bob.shows('#last-result', `Defeat in ${room}. ${name} won.`);
  await assertNoMarkup();
});

skirmishTest(
  'under a path prefix, against the computer: the debug view, a blocker, and a unit with its own connection',
  async ({ t, join }) => {
    const cleo = await join('Cleo', await serveUnder('/games/skirmish/', server, t));
    await cleo.click('#play-computer');
    const [knight] = (await cleo.recruit('3')).army;
    await cleo.shows('.names bdi', 'Cleo', 'Computer 1');
    await cleo.clickAt(knight);
    await cleo.click('#connect');
    await cleo.sees('the knight to have its connection', ({ army }) => army[0].piloted);

    const yellowPixels = () =>
      cleo.page.locator('#field').evaluate((canvas) => {
        const { data } = canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height);
        return data.filter((red, at) => at % 4 === 0 && red > 245 && data[at + 1] > 215 && data[at + 2] < 90).length;
      });
    assert.ok((await yellowPixels()) < 20);
    await cleo.page.keyboard.press('d');
    await until('the chase range to be drawn', async () => (await yellowPixels()) > 100);
    const spot = { x: 12, z: 16.5 };
    await cleo.clickAt(spot);
    await cleo.sees('the blocker', ({ bodies }) =>
      bodies.some((body) => body.kind === 'Blocker' && isNear(body, spot)),
    );
    await cleo.clickAt({ x: 23.5, z: 9.5 });
    await cleo.shows('#toast', 'There is no room there.');

    const goal = { x: 16, z: 17 };
    await cleo.page.keyboard.press('a');
    await cleo.clickAt(goal);
    await cleo.sees('the knight to arrive', ({ army }) => isNear(army[0], goal));
    assert.deepEqual(cleo.orders, [0, 1], "the order went over the knight's socket alone");
    await cleo.clickAt(spot);
    await cleo.sees('the blocker to go', (view) => count(view, 'Blocker') === 0);
  },
);

skirmishTest('a match outlasts a broken connection and a reload', async ({ t, join }) => {
  const proxy = await FaultyProxy.before(server, t);
  const dan = await join('Dan', proxy.url);
  await dan.click('#play-computer');
  const start = await dan.recruit('1');
  await dan.page.keyboard.type('ec');
  await dan.sees('the soldier to have its connection', ({ army }) => army[0].piloted);

  proxy.sever();
  await dan.shows('#status', 'Reconnecting…');
  proxy.mend();
  await dan.shows('#status');
  // The view starts afresh after a resume, so a count that was taken just now might lack the soldier.
  await dan.sees('the soldier again', ({ army }) => army.length === 1);
  await dan.page.keyboard.type('2');
  await dan.sees('the archer', ({ army }) => army.length === 2);

  await dan.page.reload();
  const back = await dan.sees('the army again', ({ army }) => army.length === 2);
  assert.equal(back.id, start.id);
  assert.equal(back.army.find(({ id }) => id === start.army[0].id).piloted, false);
  const goal = { x: 9, z: 20 };
  await dan.page.keyboard.press('e');
  await dan.clickAt(goal, 'right');
  await dan.sees('both to obey', ({ army }) => army.every((unit) => isNear(unit, goal)));
});

skirmishTest('players choose their sides, and the host those of the computers', async ({ join }) => {
  const [jon, kim] = await meetInRoom(join, 'Jon', 'Kim');
  await kim.shows('#side-1 b', 'Kim');
  await kim.click('#change-side');
  await jon.shows('#side-0 b', 'Jon', 'Kim');
  await jon.click('#start');
  await jon.shows('#toast', 'Each team needs a player.');

  await jon.click('#add-computer');
  await jon.shows('#side-1 b', 'Computer 1');
  await jon.click('#add-computer');
  await jon.shows('#side-1 b', 'Computer 1', 'Computer 2');
  await jon.click('#move-computer-1');
  await kim.shows('#side-0 b', 'Jon', 'Kim', 'Computer 2');
  await kim.shows('#seats button', 'Join red');
  await kim.click('#change-side');
  await jon.shows('#side-1 b', 'Kim', 'Computer 1');
  await jon.shows('#seats button', 'Join red', 'Move to red', 'Move to blue');

  await jon.click('#start');
  await kim.shows('#names-0 bdi', 'Jon', 'Computer 2');
  await kim.shows('#names-1 bdi', 'Kim', 'Computer 1');
});

skirmishTest('a party starts a match between the sides that it has chosen', async ({ join }) => {
  const sam = await join('Sam');
  const tia = await join('Tia');
  await sam.click('#form-party');
  await sam.shows('#room-kind', 'Party code');
  await tia.submit('#party-code', await sam.page.textContent('#room-name'));
  await sam.shows('#side-1 b', 'Tia');
  await sam.click('#change-side');
  await tia.click('#change-side');
  await tia.click('#ready');
  await sam.shows('#side-0 span', 'Ready');
  await sam.click('#start');
  await sam.shows('#names-0 bdi', 'Tia');
  await sam.shows('#names-1 bdi', 'Sam');
});

skirmishTest('a dropped player is marked for the others, with a countdown that a return ends', async ({ t, join }) => {
  const proxy = await FaultyProxy.before(server, t);
  const [lea, max] = await meetInRoom(join, 'Lea', 'Max', proxy.url);
  await lea.click('#start');
  await max.shows('.names bdi', 'Lea', 'Max');
  const secondsLeft = async () => {
    const [line] = await lea.texts('#countdowns p');
    return Number(line?.match(/^Max has lost the connection, and forfeits in (\d+)\ss\.$/)?.[1]);
  };

  proxy.sever();
  await lea.shows('#names-1 .mark', 'dropped');
  const first = await until('the countdown', secondsLeft);
  assert.ok(first > 30 && first <= 60, `${first} s are left of 60`);
  await until('the countdown to run', async () => (await secondsLeft()) < first);

  proxy.mend();
  await lea.shows('#countdowns p');
  await lea.shows('.mark');
});

skirmishTest('all see a vote to surrender, which outlasts a reload and can be withdrawn', async ({ join }) => {
  const [ned, ola] = await meetInRoom(join, 'Ned', 'Ola');
  await ola.click('#change-side');
  await ned.shows('#side-0 b', 'Ned', 'Ola');
  const pia = await join('Pia');
  await pia.enterRoom("Ned's room");
  await ned.shows('#side-1 span', 'Ready');
  await ned.click('#start');

  await ned.surrender();
  await ola.shows('#votes p', 'Vote to surrender on blue: Ned. Waiting for you.');
  await pia.shows('#votes p', 'Vote to surrender on blue: Ned. Waiting for Ola.');
  await pia.shows('#names-0 .mark', 'surrenders');

  await ned.page.reload();
  await ned.shows('#votes p', 'Vote to surrender on blue: you. Waiting for Ola.');
  await ned.shows('#surrender', 'Withdraw vote');
  await ned.click('#surrender');
  await pia.shows('#votes p');
  await ned.shows('#battle footer button', 'Surrender');

  await ola.surrender();
  await ned.shows('#votes p', 'Vote to surrender on blue: Ola. Waiting for you.');
  await ola.confirm('#leave-match');
  await ola.shows('#own-name', 'Ola');
  await pia.shows('#names-0 .mark', 'left');
  await pia.shows('#votes p');

  await ned.surrender();
  await pia.shows('#last-result', "Victory in Ned's room. Pia won.");
});

skirmishTest('a dropped ally does not block a surrender', async ({ join }) => {
  const [quin, rae] = await meetInRoom(join, 'Quin', 'Rae');
  await rae.click('#change-side');
  await quin.shows('#side-0 b', 'Quin', 'Rae');
  await quin.click('#add-computer');
  await quin.click('#start');
  await rae.shows('#names-0 bdi', 'Quin', 'Rae');

  await rae.page.close();
  await quin.shows('.mark', 'dropped');
  await quin.surrender();
  // Well before the ally forfeits, which would also end the wait.
  await until('the defeat', async () => (await quin.texts('#record')).includes('1 played, 0 won'), 40_000);
});

// The tests above find their rooms on the list's first page, which this one fills.
skirmishTest('the list is paged, the host passes on, and a party is one side of a quick match', async ({ join }) => {
  const eve = await join('Eve');
  const fay = await join('Fay');
  await eve.page.evaluate(async () => {
    const { Client } = await import('/sdk/index.js');
    for (let number = 1; number <= 11; number++) {
      const host = new Client();
      await host.connect(`ws://${location.host}/ws`, { name: 'Host' });
      await host.call('CreateRoom', { name: `Room ${number}`, capacity: 2 });
      window.lastHost = host;
    }
  });
  await eve.click('#page-next');
  await eve.shows('#page', 'Page 2 of 2');
  await eve.click('#rooms li:has-text("Room 11") button');
  await eve.shows('#seats b', 'Host', 'Eve');
  await eve.page.evaluate(() => window.lastHost.call('LeaveRoom'));
  await eve.shows('#room-actions button', 'Add a computer', 'Start');
  await eve.click('#leave-room');

  await eve.click('#form-party');
  await eve.shows('#room-kind', 'Party code');
  await fay.submit('#party-code', await eve.page.textContent('#room-name'));
  await eve.shows('#seats b', 'Eve', 'Fay');
  await eve.click('#party-2v2');
  await eve.shows('#room-kind', 'Finding players');
  await eve.click('#add-computer');
  await eve.shows('#seats b', 'Eve', 'Fay', 'Computer 1');
  await eve.click('#add-computer');
  await fay.shows('#names-0 bdi', 'Eve', 'Fay');
  await eve.recruit('1');
  const view = await fay.sees("her ally's soldier", (seen) => count(seen, 'Unit') === 1);
  assert.deepEqual(view.army, []);

  await eve.surrender();
  await eve.shows('#surrender', 'Withdraw vote');
  await fay.surrender();
  await eve.shows('#outcome-title', 'Defeat');
});

skirmishTest(
  'no hasty gesture surrenders a match, and a second press after a pause does',
  async ({ join }) => {
    const gus = await join('Gus');
    const { page } = gus;
    await gus.click('#play-computer');
    await gus.shows('#surrender', 'Surrender');
    const surrender = page.locator('#surrender');
    for (const [name, gesture] of Object.entries({ ...HASTY, twoQuickClicks })) {
      await perform(gesture, page, surrender);
      assert.deepEqual([await surrender.textContent(), gus.callsOf('Surrender')], ['Sure?', 0], name);
      await surrender.blur();
    }

    await perform(HASTY['a double click'], page, page.locator('#recruit-Soldier'));
    await gus.sees('a recruit for each click', ({ army }) => army.length === 2);

    await perform(SINGLE['a tap'], page, surrender);
    await perform(SINGLE.Enter, page, surrender);
    await gus.shows('#outcome-title', 'Defeat');
    assert.equal(gus.callsOf('Surrender'), 1);
  },
  GESTURE_OPTIONS,
);

skirmishTest(
  'a hasty gesture in a room sends one call',
  async ({ join }) => {
    const hal = await join('Hal');
    const { page } = hal;
    await page.selectOption('#new-capacity', '4');
    await hal.submit('#new-name', 'Haste');
    await hal.lobbyIsFree();
    for (const [name, gesture] of Object.entries(HASTY)) {
      const before = hal.callsOf('AddComputer');
      await perform(gesture, page, page.locator('#add-computer'));
      await hal.click('#remove-computer');
      await hal.shows('#seats b', 'Hal');
      assert.equal(hal.callsOf('AddComputer'), before + 1, name);
      await hal.lobbyIsFree();
    }
  },
  GESTURE_OPTIONS,
);

skirmishTest('the lobby takes no second call during an outage, and says that it waits', async ({ t, join }) => {
  const proxy = await FaultyProxy.before(server, t);
  const ida = await join('Ida', proxy.url);
  await ida.page.selectOption('#new-capacity', '4');
  await ida.submit('#new-name', 'Outage');
  await ida.shows('#room-name', 'Outage');
  await ida.lobbyIsFree();

  proxy.sever();
  await ida.shows('#status', 'Reconnecting…');
  await ida.page.click('#add-computer');
  await ida.page.click('#add-computer');
  proxy.mend();
  await ida.shows('#status');
  await ida.lobbyIsFree();
  await ida.shows('#seats b', 'Ida', 'Computer 1');
  assert.equal(ida.callsOf('AddComputer'), 1);

  proxy.swallow('down');
  await ida.click('#remove-computer');
  await ida.shows('#lobby-wait', 'Waiting for the server…');
  // A login elsewhere ends the session, so the answer never comes.
  await logInElsewhere(ida.page, server);
  proxy.cut();
  await ida.shows('#toast', 'No answer came, but it may have happened. Check before you try again.');
  await ida.shows('#lobby-wait');
});

skirmishTest("an operator's notice shows as text until it is dismissed", async ({ join }) => {
  const { page } = await join('Noa');
  await checkNotice(page, server);
});
