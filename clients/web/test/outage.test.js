// Resuming against a real server, through a proxy that breaks the connection.
import assert from 'node:assert/strict';
import { Player } from './support/player.js';
import { FaultyProxy } from './support/proxy.js';
import { realmTest, server } from './support/realm.js';
import { until } from './support/until.js';
import { serverBytes } from './support/wire.js';

/** A page whose `client` plays a new hero through a proxy, and whose `told` lists what became of its connection. */
async function playBySdk(t, profile, name, options) {
  const proxy = await FaultyProxy.before(server, t);
  const page = await profile.newPage();
  // Any document of this origin will do, and this one draws nothing.
  await page.goto(`${proxy.url}sword.svg`);
  await page.evaluate(
    async ([name, options]) => {
      const { Client } = await import('/sdk/index.js');
      const client = new Client();
      const told = [];
      Object.assign(window, { client, told });
      for (const event of ['interrupt', 'resume']) client.on(event, () => told.push(event));
      client.on('close', ({ code }) => told.push(code));
      await client.connect(`ws://${location.host}/ws`, options);
      const hero = await client.call('CreateHero', { name, hue: 7 });
      const placed = new Promise((resolve) => client.on('space', (space) => space && resolve()));
      await Promise.all([placed, client.call('Play', { hero })]);
    },
    [name, options],
  );
  const told = () => page.evaluate(() => window.told);
  const hears = (event, times = 1) =>
    until(`${event} ${times} times`, async () => (await told()).filter((one) => one === event).length >= times);
  return { proxy, page, told, hears };
}

realmTest('no numbered call is lost or repeated, in either direction', async ({ t, profile }) => {
  const { proxy, page, told, hears } = await playBySdk(t, profile, 'Ann');
  await page.evaluate(() => {
    const { client } = window;
    const ways = ['EchoBase', 'EchoCell', 'RelayFromBase', 'RelayFromCell', 'RelayByZone'];
    const run = { sent: 0, back: ways.map(() => []), refusals: [] };
    window.run = run;
    const note = ({ way, number }) => run.back[way].push(number);
    client.handle('Echoed', ({ tag }) => note(tag));
    client.on('refusal', ({ code }) => run.refusals.push(code));
    run.timer = setInterval(() => {
      // Keeps under the limit on unconfirmed calls, however slow the machine.
      if (run.back.some(({ length }) => run.sent - length >= 150)) return;
      const number = ++run.sent;
      for (const [way, name] of ways.entries()) {
        if (name.startsWith('Echo')) client.call(name, { tag: { way, number } }).then(note);
        else client.send(name, { tag: { way, number } });
      }
    }, 20);
  });
  const run = () => page.evaluate(() => window.run);
  const moreAreSent = async () => {
    const { sent } = await run();
    await until('more calls', async () => (await run()).sent >= sent + 10);
  };
  const allAreBack = async () => {
    const { sent } = await run();
    await until('the echoes', async () => (await run()).back.every(({ length }) => length >= sent));
  };

  const faults = [[], ['up'], ['down'], ['up', 'down'], ['down'], ['up']];
  for (const [index, ways] of faults.entries()) {
    await allAreBack();
    proxy.swallow(...ways);
    await moreAreSent();
    proxy.sever();
    await hears('interrupt', index + 1);
    await moreAreSent();
    proxy.mend();
    await hears('resume', index + 1);
  }
  await page.evaluate(() => clearInterval(window.run.timer));
  await allAreBack();

  const { sent, back, refusals } = await run();
  const numbers = Array.from({ length: sent }, (_, index) => index + 1);
  assert.ok(proxy.swallowed > 0);
  assert.deepEqual([back, refusals], [Array(5).fill(numbers), []]);
  assert.deepEqual(await told(), Array(faults.length).fill(['interrupt', 'resume']).flat());
});

realmTest('a gate that goes silent is left, and a handover that was missed arrives', async ({ t, profile }) => {
  const { proxy, page, told } = await playBySdk(t, profile, 'Bob');
  proxy.swallow('down');
  const kind = await page.evaluate(async () => {
    const handed = new Promise((resolve) => window.client.on('ready', resolve));
    window.client.send('Retire');
    return (await handed).kind;
  });
  assert.deepEqual([kind, await told()], ['Account', ['interrupt', 'resume']]);
});

realmTest('a second login ends the first with `replaced`, which does not try again', async ({ t, profile }) => {
  for (const [name, away] of [
    ['Cleo', false],
    ['Dara', true],
  ]) {
    const { proxy, page, told, hears } = await playBySdk(t, profile, name);
    if (away) proxy.sever();
    await page.evaluate(async (host) => {
      window.second = new window.client.constructor();
      await window.second.connect(`ws://${host}/ws`, { guestToken: window.client.guestToken });
    }, new URL(server.url).host);
    proxy.mend();
    await hears('replaced');
    const hero = await page.evaluate((name) => window.second.call('CreateHero', { name, hue: 1 }), `${name}2`);
    assert.match(hero, /^[0-9a-f]{32}$/);
    assert.deepEqual([await told(), proxy.upgrades], away ? [['interrupt', 'replaced'], 2] : [['replaced'], 1]);
  }
});

realmTest('with resuming off, a broken connection is the end', async ({ t, profile }) => {
  const { proxy, told, hears } = await playBySdk(t, profile, 'Eli', { resumeForMs: 0 });
  proxy.cut();
  await hears('connection_lost');
  assert.deepEqual([await told(), proxy.upgrades], [['connection_lost'], 1]);
});

realmTest('the page says that it reconnects, and the guild and its chat come back', async ({ t, profile, join }) => {
  const proxy = await FaultyProxy.before(server, t);
  const finn = await Player.join(profile, proxy.url, 'Finn');
  const gil = await join('Gil');
  const say = async ({ page }, text) => {
    await page.fill('#say-text', text);
    await page.press('#say-text', 'Enter');
  };
  await finn.enlist('found', 'Owls');
  await say(finn, 'before');
  await finn.lists('#chat p', ['Finn before']);

  proxy.sever();
  await finn.shows('#status', 'Reconnecting…');
  await gil.enlist('join', 'Owls');
  await say(gil, 'missed');
  await gil.lists('#chat p', ['Gil missed']);
  await say(finn, 'kept');
  proxy.mend();

  await finn.shows('#status', '');
  await finn.lists('#members span', ['Finn', 'Gil']);
  await finn.lists('#chat p', ['Finn before', 'Gil missed', 'Finn kept']);
  await gil.lists('#chat p', ['Gil missed', 'Finn kept']);
  assert.equal(await finn.page.textContent('#guild-title'), 'Owls');
  assert.equal(await finn.page.isVisible('#banner'), false);
  await finn.page.keyboard.press('Escape');
  const { hero } = await finn.look();
  await finn.walkTo({ x: hero.x - 2, z: hero.z });
});

realmTest('the page shows its place in the queue until it is let in', async ({ profile }) => {
  // A real gate queues only under a storm of logins, so this stands in front of it.
  let gate;
  await profile.routeWebSocket(/\/ws$/, (socket) => socket.onMessage((hello) => (gate ??= { socket, hello })));
  const hal = await Player.signIn(profile, server.url, 'Hal');
  const { socket, hello } = await until('the hello', () => gate);
  for (const [position, shown] of [
    [1200, '1,200'],
    [3, '3'],
  ]) {
    socket.send(Buffer.from(serverBytes({ queued: { position } })));
    await hal.shows('#status', `You are number ${shown} in the queue`);
  }
  socket.connectToServer().send(hello);
  await hal.page.waitForSelector('#roster');
  assert.equal(await hal.page.textContent('#status'), '');
});
