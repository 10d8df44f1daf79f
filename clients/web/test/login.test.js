// Identities and TLS, from Node against a real server.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { createHmac, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { after, before, test } from 'node:test';
import WebSocket from 'ws';
import { Client } from '../sdk/index.js';
import { FaultyProxy } from './support/proxy.js';
import { Server } from './support/server.js';

const folder = mkdtempSync(join(tmpdir(), 'cellmesh-tls-'));
const [cert, key] = ['cert.pem', 'key.pem'].map((name) => join(folder, name));
const secret = randomBytes(32).toString('hex');
const server = new Server('realm', [
  ...['--guests', 'true', '--jwt-issuer', 'studio', '--jwt-audience', 'realm', '--jwt-secret', secret],
  ...['--tls-cert', cert, '--tls-key', key],
]);

before(() => {
  const request = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -subj /CN=gate';
  const names = ['-addext', 'subjectAltName=IP:127.0.0.1'];
  execFileSync('openssl', [...request.split(' '), ...names, '-out', cert, '-keyout', key], { stdio: 'pipe' });
  return server.start();
});
after(async () => {
  await server.discard();
  rmSync(folder, { recursive: true });
});

function jwt(sub, { lifeSeconds = 600, signedWith = secret } = {}) {
  const claims = { sub, iss: 'studio', aud: 'realm', exp: Math.floor(Date.now() / 1000) + lifeSeconds };
  const parts = [{ alg: 'HS256', typ: 'JWT' }, claims].map((it) =>
    Buffer.from(JSON.stringify(it)).toString('base64url'),
  );
  return [...parts, createHmac('sha256', signedWith).update(parts.join('.')).digest('base64url')].join('.');
}

async function logIn(t, options, url = server.streamUrl) {
  const client = new Client();
  t.after(() => client.close());
  await client.connect(url, { tls: { ca: readFileSync(cert) }, ...options });
  return client;
}

test('an identity has one account and no guest token, and resumes', async (t) => {
  const first = await logIn(t, { idToken: jwt('ann') });
  const proxy = await FaultyProxy.before({ url: server.streamUrl }, t);
  const second = await logIn(t, { idToken: jwt('ann') }, `tls://${new URL(proxy.url).host}`);
  assert.deepEqual([second.account.id, second.guestToken], [first.account.id, undefined]);
  let resumes = 0;
  second.on('resume', () => resumes++);
  proxy.cut();
  assert.match(await second.call('CreateHero', { name: 'Ann', hue: 1 }), /^[0-9a-f]{32}$/);
  assert.equal(resumes, 1);
});

test('a guest links an identity, and its token then no longer logs in', async (t) => {
  const { guestToken, account } = await logIn(t);
  const linked = await logIn(t, { guestToken, idToken: jwt('bob') });
  const later = await logIn(t, { idToken: jwt('bob') });
  assert.deepEqual([linked.account.id, later.account.id], [account.id, account.id]);
  await assert.rejects(logIn(t, { guestToken }), { name: 'Closed', code: 'bad_login' });
  const other = await logIn(t);
  await assert.rejects(logIn(t, { guestToken: other.guestToken, idToken: jwt('bob') }), { code: 'already_linked' });
});

test("a JWT that does not pass is refused with the gate's cause", async (t) => {
  await assert.rejects(logIn(t, { idToken: jwt('cy', { lifeSeconds: -3600 }) }), { code: 'token_expired' });
  await assert.rejects(logIn(t, { idToken: jwt('cy', { signedWith: 'another' }) }), { code: 'bad_login' });
});

test('a certificate that is not trusted is refused, and the reason says so', async (t) => {
  await assert.rejects(logIn(t, { tls: undefined }), { code: 'unreachable', reason: /self.signed certificate/ });
});

test('wss:// goes through the WebSocket that is passed in', async (t) => {
  class Trusting extends WebSocket {
    constructor(url) {
      super(url, { ca: readFileSync(cert) });
    }
  }
  assert.match(server.webSocketUrl, /^wss:/);
  assert.equal((await logIn(t, { WebSocket: Trusting }, server.webSocketUrl)).account.kind, 'Account');
});

test('a URL that cannot be used says why', async (t) => {
  await assert.rejects(logIn(t, { WebSocket: null }, server.webSocketUrl), /there is no WebSocket/);
  await assert.rejects(logIn(t, {}, 'tcp://127.0.0.1'), /needs a host and a port/);
});

test('a port that speaks another protocol is a bad message', async (t) => {
  const listener = createServer((socket) => socket.resume().end('HTTP/1.1 400 Bad Request\r\n\r\n'));
  await once(listener.listen(0, '127.0.0.1'), 'listening');
  t.after(() => listener.close());
  await assert.rejects(logIn(t, {}, `tcp://127.0.0.1:${listener.address().port}`), { code: 'bad_message' });
});
