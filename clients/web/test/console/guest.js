import { fileURLToPath } from 'node:url';
import protobuf from 'protobufjs';
import WebSocket from 'ws';
import { until } from '../support/until.js';

const root = protobuf.loadSync(
  fileURLToPath(new URL('../../../../proto/cellmesh/client/v1/client.proto', import.meta.url)),
);
const [ClientMessage, ServerMessage] = ['ClientMessage', 'ServerMessage'].map((name) => root.lookupType(name));
const PING_MS = 2000;

/** A player who only stands there, and keeps what operators make the gate say. */
export class Guest {
  notices = [];
  welcome;
  close;

  /** Resolves once the gate has let it in or turned it away. */
  static async logIn(gate, name, guestToken) {
    const guest = new Guest(gate, { version: 1, name, guestToken });
    await until(`an answer to the login of ${name}`, () => guest.welcome ?? guest.close);
    return guest;
  }

  constructor(gate, hello) {
    const socket = new WebSocket(gate);
    const send = (message) => socket.send(ClientMessage.encode(message).finish());
    socket.on('open', () => {
      send({ hello });
      const pings = setInterval(() => send({ ping: {} }), PING_MS);
      socket.on('close', () => clearInterval(pings));
    });
    socket.on('error', (error) => (this.close ??= { code: error.code, reason: error.message }));
    socket.on('message', (bytes) => {
      const { welcome, close, notice } = ServerMessage.toObject(ServerMessage.decode(bytes));
      this.welcome ??= welcome;
      this.close ??= close;
      if (notice) this.notices.push(notice.text);
    });
  }

  get account() {
    return Buffer.from(this.welcome.entity).toString('hex');
  }
}
