// The server's side of the wire, from the real .proto and from codecs that share no code with the SDK.
import { fileURLToPath } from 'node:url';
import { ExtData, encode } from '@msgpack/msgpack';
import protobuf from 'protobufjs';

const root = protobuf.loadSync(
  fileURLToPath(new URL('../../../../proto/cellmesh/client/v1/client.proto', import.meta.url)),
);
const ServerMessage = root.lookupType('ServerMessage');
const ClientMessage = root.lookupType('ClientMessage');

export const BASE = 1;
export const CELL = 2;
export const AVATAR = 3;
export const WATCHED = 4;

export const ADDED = 0;
export const REMOVED = 1;
export const REPLACED = 2;
export const MODIFIED = 3;

export const serverBytes = (message) =>
  Uint8Array.from(ServerMessage.encode(ServerMessage.fromObject(message)).finish());
export const clientMessage = (bytes, longs = Number) => ClientMessage.toObject(ClientMessage.decode(bytes), { longs });

export const idBytes = (byte) => new Uint8Array(16).fill(byte);
export const idHex = (byte) => Buffer.from(idBytes(byte)).toString('hex');
export const idValue = (byte) => new ExtData(1, idBytes(byte));

/** `encode`, and also a `Map`, whose keys may be of any type. It and what holds it have under 16 items. */
export function pack(value) {
  const joined = (head, items) => Uint8Array.from([head, ...items.flatMap((item) => [...pack(item)])]);
  if (value instanceof Map) return joined(0x80 + value.size, [...value].flat());
  if (Array.isArray(value)) return joined(0x90 + value.length, value);
  return value?.constructor === Object ? pack(new Map(Object.entries(value))) : encode(value);
}

/** Each edit is a field's index, a change, the steps, and the value. */
export const edits = (...list) =>
  Uint8Array.from(list.flatMap(([field, change, ...rest]) => [...pack([field * 4 + change, ...rest])]));

/** The edits that show fields, from their values by index. */
export const fields = (values) =>
  edits(...Object.entries(values).map(([index, value]) => [Number(index), ADDED, value]));

/** What the SDK makes of a struct. */
export const record = (members) => Object.assign(Object.create(null), members);

const asShape = (member) => (typeof member === 'string' ? shape(member) : member);

export const shape = (type, members = {}, name = '') => ({
  type,
  name,
  members: Object.entries(members).map(([name, member]) => ({ name, shape: asShape(member) })),
});

export const kind = (name, fieldShapes, calls = []) => ({
  name,
  fields: Object.entries(fieldShapes).map(([path, member]) => ({
    component: path.split('.')[0],
    name: path.split('.')[1],
    shape: asShape(member),
  })),
  calls,
});

export const SCHEMA = {
  kinds: [
    kind('Hero', { 'Vitals.hp': 'u32', 'Purse.gold': 'u64' }, [
      { name: 'Attack', part: CELL, args: shape('struct', { target: 'entity' }) },
      { name: 'Buy', part: BASE, args: shape('struct', { count: 'u8' }) },
    ]),
    kind('Monster', { 'Vitals.hp': 'u32', 'Beast.species': 'string' }),
    kind('Account', { 'Roster.count': 'u8' }, [
      { name: 'Play', part: BASE, reply: shape('map', { key: 'bytes', value: 'u8' }) },
      { name: 'Wave', part: CELL },
    ]),
    kind('Guild', { 'Charter.name': 'string' }),
  ],
};

export const SPACE = { name: 'meadow', tickHz: 20, precision: 0.25, viewRadius: 24, entity: idBytes(0xee) };
