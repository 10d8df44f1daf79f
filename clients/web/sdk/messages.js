// The messages of proto/cellmesh/client/v1/client.proto.
import { ByteReader } from './bytes.js';
import { decode, encode, readVarint, readZigzag } from './protobuf.js';

/** @import { Layout } from './protobuf.js' */

/** @typedef {{ type: string, name: string, members: { name: string, shape?: Shape }[] }} Shape */
/** @typedef {{ name: string, part: number, args?: Shape, reply?: Shape }} ExposedCall */
/** @typedef {{ component: string, name: string, shape?: Shape }} Field */
/** @typedef {{ name: string, fields: Field[], calls: ExposedCall[] }} Kind */
/** @typedef {{ game: string, kinds: Kind[] }} Schema */
/** @typedef {{ name: string, tickHz: number, precision: number, viewRadius: number, entity: Uint8Array }} Space */
/** @typedef {{ x: number, y: number, z: number, facing: number }} Pose */
/** @typedef {{ shortId: number, entity: Uint8Array, kind: number, pose?: Pose, edits: Uint8Array }} Enter */
/** @typedef {{ code: string, reason: string }} Cause */
/** @typedef {Cause & { cause: string, detail: Uint8Array, outcome: number }} Refused */
/** @typedef {{ number: number, value?: Uint8Array, refusal?: Refused }} Reply */
/**
 * @typedef {object} Frame
 * @property {number} part
 * @property {number} tick
 * @property {number} lastCall
 * @property {boolean} reset
 * @property {Schema} [schema]
 * @property {Space} [space]
 * @property {number[]} leaves
 * @property {Enter[]} enters
 * @property {Uint8Array} moves
 * @property {{ shortId: number, edits: Uint8Array }[]} updates
 * @property {{ reply?: Reply, call?: { name: string, args: Uint8Array } }[]} events
 * @property {Uint8Array} entity
 * @property {number} firstEvent
 */
/**
 * @typedef {object} Welcome
 * @property {string} guestToken
 * @property {Uint8Array} entity
 * @property {Uint8Array} resumeToken
 * @property {number} serverMicros
 * @property {number} callsPerSecond
 */
/** @typedef {{ turn: number, entity: Uint8Array, stamp: bigint }} Control */
/** @typedef {{ token: Uint8Array, attempt: number, control?: Control }} Resume */
/** @typedef {{ part: number, entity: Uint8Array, event: number }} Ack */
/** @typedef {{ acks: Ack[], turn: number }} Receipt */
/**
 * @typedef {object} ServerMessage
 * @property {Welcome} [welcome]
 * @property {Frame} [frame]
 * @property {{ nonce: number, serverMicros: number }} [pong]
 * @property {Cause} [close]
 * @property {Control} [control]
 * @property {{ position: number }} [queued]
 * @property {{ text: string }} [notice]
 */

export const VERSION = 1;
const CAN_RESUME = 1;
export const PART_BASE = 1;
export const PART_CELL = 2;
export const PART_AVATAR = 3;
export const PART_WATCHED = 4;
export const PARTS = [PART_BASE, PART_CELL, PART_AVATAR, PART_WATCHED];

/** @type {Layout} */
const SHAPE = { 1: ['type', 'string'], 2: ['name', 'string'] };
SHAPE[3] = ['members', { 1: ['name', 'string'], 2: ['shape', SHAPE] }, 'repeated'];

/** @type {Layout} */
const KIND = {
  1: ['name', 'string'],
  2: ['fields', { 1: ['component', 'string'], 2: ['name', 'string'], 3: ['shape', SHAPE] }, 'repeated'],
  3: ['calls', { 1: ['name', 'string'], 2: ['part', 'uint'], 3: ['args', SHAPE], 4: ['reply', SHAPE] }, 'repeated'],
};

/** @type {Layout} */
const ENTER = {
  1: ['shortId', 'uint'],
  2: ['entity', 'bytes'],
  3: ['kind', 'uint'],
  4: ['pose', { 1: ['x', 'sint'], 2: ['y', 'sint'], 3: ['z', 'sint'], 4: ['facing', 'uint'] }],
  5: ['edits', 'bytes'],
};

/** @type {Layout} */
const CAUSE = { 1: ['code', 'string'], 2: ['reason', 'string'] };

/** @type {Layout} */
const REFUSAL = { ...CAUSE, 3: ['cause', 'string'], 4: ['detail', 'bytes'], 5: ['outcome', 'uint'] };

/** @type {Layout} */
const SPACE = {
  1: ['name', 'string'],
  2: ['tickHz', 'uint'],
  3: ['precision', 'float'],
  4: ['viewRadius', 'float'],
  5: ['entity', 'bytes'],
};

/** @type {Layout} */
const EVENT = {
  1: ['reply', { 1: ['number', 'uint'], 2: ['value', 'bytes', 'optional'], 3: ['refusal', REFUSAL] }],
  2: ['call', { 1: ['name', 'string'], 2: ['args', 'bytes'] }],
};

/** @type {Layout} */
const FRAME = {
  1: ['part', 'uint'],
  2: ['tick', 'uint'],
  3: ['lastCall', 'uint'],
  4: ['reset', 'bool'],
  5: ['schema', { 1: ['game', 'string'], 2: ['kinds', KIND, 'repeated'] }],
  6: ['space', SPACE],
  7: ['leaves', 'uint', 'repeated'],
  8: ['enters', ENTER, 'repeated'],
  9: ['moves', 'bytes'],
  10: ['updates', { 1: ['shortId', 'uint'], 2: ['edits', 'bytes'] }, 'repeated'],
  11: ['events', EVENT, 'repeated'],
  12: ['entity', 'bytes'],
  13: ['firstEvent', 'uint'],
};

/** @type {Layout} */
const WELCOME = {
  3: ['guestToken', 'string'],
  4: ['entity', 'bytes'],
  5: ['resumeToken', 'bytes'],
  6: ['serverMicros', 'uint'],
  7: ['callsPerSecond', 'uint'],
};

/** @type {Layout} */
const SERVER_MESSAGE = {
  1: ['welcome', WELCOME],
  2: ['frame', FRAME],
  3: ['pong', { 1: ['nonce', 'uint'], 2: ['serverMicros', 'uint'] }],
  4: ['close', CAUSE],
  5: ['control', { 1: ['turn', 'uint'], 2: ['entity', 'bytes'], 3: ['stamp', 'bigint'] }],
  6: ['queued', { 1: ['position', 'uint'] }],
  7: ['notice', { 1: ['text', 'string'] }],
};

/** @param {Uint8Array} bytes */
export const decodeServerMessage = (bytes) => /** @type {ServerMessage} */ (decode(SERVER_MESSAGE, bytes));

/** @param {{ guestToken?: string, idToken?: string, name: string, canResume: boolean, resume?: Resume }} hello */
export function encodeHello({ guestToken, idToken, name, canResume, resume }) {
  const capabilities = canResume ? CAN_RESUME : undefined;
  const hello = { 1: VERSION, 2: capabilities, 4: name, 5: resume && encodeResume(resume) };
  return encode({ 1: encode({ ...hello, 3: guestToken || undefined, 6: idToken || undefined }) });
}

/** @param {Resume} resume */
const encodeResume = ({ token, attempt, control }) =>
  encode({ 1: token, 2: attempt, 3: control && encode({ 1: control.turn, 2: control.entity, 3: control.stamp }) });

/** @param {{ part: number, number: number, name: string, args: Uint8Array, wantsReply: boolean, turn: number }} call */
export const encodeCall = ({ part, number, name, args, wantsReply, turn }) =>
  encode({ 2: encode({ 1: part, 2: number, 3: name, 4: args, 5: wantsReply, 6: turn }) });

/** @param {number} nonce @param {Receipt} receipt @param {boolean} welcomed */
export const encodePing = (nonce, { acks, turn }, welcomed) =>
  encode({ 3: encode({ 1: nonce, 2: acks.map(encodeAck), 3: turn, 4: welcomed }) });

/** @param {Ack} ack */
const encodeAck = ({ part, entity, event }) => encode({ 1: part, 2: entity, 3: event });

export const encodeLogout = () => encode({ 4: encode({}) });

/**
 * Unpacks `Frame.moves`.
 * @param {Uint8Array} bytes
 */
export function* decodeMoves(bytes) {
  const reader = new ByteReader(bytes);
  for (let shortId = -1; !reader.done;) {
    const head = readVarint(reader);
    const mask = head % 16;
    shortId += 1 + Math.floor(head / 16);
    yield {
      shortId,
      dx: mask & 1 ? readZigzag(reader) : 0,
      dy: mask & 2 ? readZigzag(reader) : 0,
      dz: mask & 4 ? readZigzag(reader) : 0,
      facing: mask & 8 ? reader.byte() : undefined,
    };
  }
}
