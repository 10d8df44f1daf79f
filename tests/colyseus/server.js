// The benchmark's peer. `node server.js` serves Plaza on a free port of 127.0.0.1, and prints `listening PORT`.
import { createServer } from 'node:http';
import { matchMaker, Server } from '@colyseus/core';
import { Encoder } from '@colyseus/schema';
import { WebSocketTransport } from '@colyseus/ws-transport';
import { ROOM } from './protocol.js';
import { Plaza } from './room.js';

/** @import { AddressInfo } from 'node:net' */

// One tick's patches for all clients share this buffer, and an overflow has them encoded again.
Encoder.BUFFER_SIZE = 4 * 1024 * 1024;

const http = createServer();
// Without pings, a server that falls behind shows a low frame rate instead of dropping its players.
const transport = new WebSocketTransport({ server: http, pingInterval: 0 });
const server = new Server({ transport, greet: false, gracefullyShutdown: false });
server.define(ROOM, Plaza);
await server.listen(0, '127.0.0.1');
await matchMaker.createRoom(ROOM, {});
console.log(`listening ${/** @type {AddressInfo} */ (http.address()).port}`);
