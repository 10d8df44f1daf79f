// The npm package, as a TypeScript project in Node uses it against real servers.
import { after, before, test } from 'node:test';
import { Consumer } from './support/consumer.js';
import { FaultyProxy } from './support/proxy.js';
import { BENCH_BINARY, Server } from './support/server.js';

const consumer = new Consumer();
const realm = new Server('realm', ['--cell-pods', '2']);
const menagerie = new Server('menagerie', ['--calls-per-second', '5'], BENCH_BINARY);
before(async () => {
  await consumer.build();
  await Promise.all([realm.start(), menagerie.start()]);
});
after(() => Promise.all([consumer, realm, menagerie].map((it) => it.discard())));

const worldAt = (url) => ({ url, ctl: (...args) => realm.ctl(...args) });

async function newClient(t) {
  const client = new (await consumer.load('sdk')).Client();
  t.after(() => client.close());
  return client;
}

test('no call is lost or repeated through a move and two resumes', async (t) => {
  const { throughMoveAndResume } = await consumer.load('realm');
  const proxy = await FaultyProxy.before({ url: realm.streamUrl }, t);
  await throughMoveAndResume(await newClient(t), worldAt(`tcp://${new URL(proxy.url).host}`), proxy);
});

test('a player on TCP sees one on a WebSocket enter, walk smoothly and leave', async (t) => {
  const { seeAnother } = await consumer.load('realm');
  await seeAnother(await newClient(t), await newClient(t), worldAt(realm.streamUrl), realm.webSocketUrl);
});

test("a client gets an operator's notice, and knows the server's time", async (t) => {
  const { hearTheServer } = await consumer.load('realm');
  await hearTheServer(await newClient(t), worldAt(realm.streamUrl));
});

for (const [title, name] of [
  ['a value of every shape comes back as a reply, in a server call and in a field', 'keepBeast'],
  ["the SDK's limits on a call are the server's", 'meetLimits'],
  ['an unknown name is refused by an untyped client, and left out by a typed one', 'sendUnknownName'],
  ["a burst beyond the gate's rate is refused by the SDK, and keeps the session", 'burst'],
]) {
  test(title, async (t) => {
    const client = await newClient(t);
    await client.connect(menagerie.streamUrl);
    await (await consumer.load('menagerie'))[name](client, menagerie.streamUrl);
  });
}
