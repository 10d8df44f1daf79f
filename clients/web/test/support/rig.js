import assert from 'node:assert/strict';
import { Client } from '../../sdk/index.js';
import { ScriptedSocket } from './socket.js';
import { BASE, SCHEMA, WATCHED, idBytes } from './wire.js';

/** Event numbers and stamps start from the time in microseconds. */
export const FIRST = 1_900_000_000_000_001;
export const WELCOME = { welcome: { version: 1, guestToken: 'new', entity: idBytes(1), resumeToken: idBytes(9) } };

export const callsOf = (socket) => socket.sentOf('call').map(({ part, number }) => [part, number]);

/** The first frame of a series. */
export function afresh(part, byte, more) {
  const entity = idBytes(byte);
  const enters = [{ entity: idBytes(byte), kind: part === WATCHED ? 3 : 0 }];
  const frame = { part, reset: true, schema: SCHEMA, firstEvent: FIRST, enters, ...more };
  return { frame: part === WATCHED ? { ...frame, entity } : frame };
}

/** A client with the test for its gate and its clock. */
export class Rig {
  told = [];
  heard = [];
  nowMs = 0;

  constructor(t, options, { opens = true, game } = {}) {
    this.client = new Client(game);
    this.timers = t.mock.timers;
    this.timers.enable({ apis: ['setInterval', 'setTimeout'] });
    t.mock.method(performance, 'now', () => this.nowMs);
    for (const event of ['interrupt', 'close']) this.client.on(event, ({ code }) => this.told.push(`${event} ${code}`));
    this.client.on('resume', () => this.told.push('resume'));
    this.client.handle('Said', ({ text }) => this.heard.push(text));
    this.connected = this.client.connect('ws://gate.invalid/ws', {
      name: 'Ann',
      WebSocket: ScriptedSocket,
      ...options,
    });
    if (opens) this.socket.onopen();
  }

  static async logIn(t, options, setup) {
    const rig = new Rig(t, options, setup);
    rig.deliver(WELCOME, afresh(BASE, 1));
    await rig.connected;
    return rig;
  }

  get socket() {
    return ScriptedSocket.last;
  }

  deliver(...messages) {
    for (const message of messages) this.socket.deliver(message);
  }

  pass(ms) {
    for (let left = ms; left > 0; left -= 5) {
      this.nowMs += 5;
      this.timers.tick(5);
    }
  }

  /** Lets time pass until the next attempt, and returns how long that took. */
  redial() {
    const { socket, nowMs } = this;
    while (this.socket === socket && this.nowMs - nowMs < 10_000) this.pass(5);
    assert.notEqual(this.socket, socket, 'no attempt came');
    return this.nowMs - nowMs;
  }

  /** Breaks the connection, and opens the next. Returns its hello. */
  reopen() {
    this.socket.onclose();
    this.redial();
    this.socket.onopen();
    return this.socket.sent[0].hello;
  }

  acks() {
    this.pass(1000);
    const { acks = [], turn = 0 } = this.socket.sentOf('ping').at(-1);
    return [turn, ...acks.map(({ part, entity, event }) => [part, entity?.[0], event - FIRST])];
  }

  assertNoAttempt() {
    const { socket } = this;
    this.pass(10_000);
    assert.deepEqual([this.socket === socket, socket.closed], [true, true]);
  }
}
