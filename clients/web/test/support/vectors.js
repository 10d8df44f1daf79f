// Plays the steps of clients/vectors on a client, through its public members and a scripted socket.
import { readFileSync } from 'node:fs';
import { Client } from '../../sdk/index.js';
import { ScriptedSocket } from './socket.js';

export const vectors = (name) => JSON.parse(readFileSync(new URL(`../../../vectors/${name}.json`, import.meta.url)));
export const unhex = (text) => Uint8Array.from(Buffer.from(text, 'hex'));

/** A vector's value in the form that docs/web-client.md promises. No vector has an empty map with compound keys. */
export function native(value) {
  if (Array.isArray(value)) return value.map(native);
  if (value === null || typeof value !== 'object') return value;
  if ('int' in value) return BigInt(value.int);
  if ('bin' in value) return unhex(value.bin);
  if (!('map' in value)) return value.float ?? value.entity;
  const entries = value.map.map(native);
  if (entries.some(([key]) => typeof key === 'object')) return new Map(entries);
  return Object.setPrototypeOf(Object.fromEntries(entries), null);
}

/** The caller mocks `setInterval` and `setTimeout`. */
export class Stage {
  client = new Client();
  #timers;

  constructor(timers) {
    this.#timers = timers;
    // A session may end before its login is through, which its `close` event tells too.
    this.client.connect('ws://gate.invalid/ws', { guestToken: 'old', WebSocket: ScriptedSocket }).catch(() => {});
    this.socket.onopen();
  }

  get socket() {
    return ScriptedSocket.last;
  }

  receive(bytes) {
    this.socket.onmessage({ data: bytes.buffer });
  }

  call({ name, args, wants_reply }) {
    return wants_reply ? this.client.call(name, native(args)) : this.client.send(name, native(args));
  }

  reconnect() {
    this.socket.onclose();
    this.pass();
    this.socket.onopen();
  }

  /** A second is long enough for a ping, and for any attempt to resume. */
  pass() {
    this.#timers.tick(1000);
  }
}
