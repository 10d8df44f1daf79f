// The two ways that a bot joins: through the SDK to decode everything, or on a bare socket to count patches.
import { Client, Protocol } from '@colyseus/sdk';
import WebSocket from 'ws';
import { ROOM, WALK_TO } from './protocol.js';

/** @import { Point } from './protocol.js' */
/** @typedef {Point & { name: string }} Arrival */
/** @typedef {(waypoint: Uint8Array) => void} SendWaypoint */

export const zeroTotals = () => ({
  frames: 0,
  sampled_frames: 0,
  sampled_sightings: 0,
  sampled_updates: 0,
  sampled_bytes: 0,
});
/** @typedef {ReturnType<typeof zeroTotals>} Totals */

/** @param {string} name @param {unknown} cause @returns {never} */
function fail(name, cause) {
  console.error(`${name} lost its connection: ${cause}`);
  process.exit(1);
}

/** With the header of an unmasked WebSocket frame. @param {number} payloadBytes */
const framed = (payloadBytes) => payloadBytes + (payloadBytes < 126 ? 2 : payloadBytes < 65_536 ? 4 : 10);

/** @param {string} host @param {Arrival} arrival @param {Totals} totals @returns {Promise<SendWaypoint>} */
export async function joinDecoding(host, arrival, totals) {
  const room = await new Client(`http://${host}`).join(ROOM, arrival);
  room.reconnection.enabled = false;
  room.onLeave((code) => fail(arrival.name, `code ${code}`));

  /** The positions last seen, as one number each. @type {WeakMap<Point, number>} */
  const positions = new WeakMap();
  const { events } = room.connection;
  const decode = events.onmessage;
  events.onmessage = (/** @type {{ data: ArrayBuffer }} */ event) => {
    decode?.(event);
    if (new Uint8Array(event.data)[0] !== Protocol.ROOM_STATE_PATCH) return;
    totals.frames += 1;
    totals.sampled_frames += 1;
    totals.sampled_bytes += framed(event.data.byteLength);
    room.state.players.forEach((/** @type {Point} */ player, /** @type {string} */ id) => {
      const position = (player.x << 16) | player.z;
      if (id !== room.sessionId) totals.sampled_sightings += 1;
      if (positions.get(player) !== position) totals.sampled_updates += 1;
      positions.set(player, position);
    });
  };
  return (waypoint) => room.sendBytes(WALK_TO, waypoint);
}

/** @param {string} host @param {Arrival} arrival @param {Totals} totals @returns {Promise<SendWaypoint>} */
export async function joinCounting(host, arrival, totals) {
  const response = await fetch(`http://${host}/matchmake/join/${ROOM}`, {
    method: 'POST',
    headers: { 'content-type': 'application/json' },
    body: JSON.stringify(arrival),
  });
  if (!response.ok) throw new Error(`${arrival.name} got no seat: ${await response.text()}`);
  const seat = /** @type {Record<string, string>} */ (await response.json());
  const socket = new WebSocket(`ws://${host}/${seat.processId}/${seat.roomId}?sessionId=${seat.sessionId}`);
  socket.on('error', (error) => fail(arrival.name, error));
  socket.on('close', (code) => fail(arrival.name, `code ${code}`));
  await new Promise((resolve) => {
    socket.on('message', (/** @type {Buffer} */ message) => {
      if (message[0] === Protocol.ROOM_STATE_PATCH) totals.frames += 1;
      else if (message[0] === Protocol.JOIN_ROOM) socket.send(Buffer.of(Protocol.JOIN_ROOM));
      else if (message[0] === Protocol.ROOM_STATE) resolve(undefined);
    });
  });
  const header = Buffer.of(Protocol.ROOM_DATA_BYTES, WALK_TO);
  return (waypoint) => socket.send(Buffer.concat([header, waypoint]));
}
