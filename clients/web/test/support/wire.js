// The server's side of the wire, from the real .proto and from codecs that share no code with the SDK.
import { fileURLToPath } from 'node:url';
import { encode } from '@msgpack/msgpack';
import protobuf from 'protobufjs';

const root = protobuf.loadSync(
  fileURLToPath(new URL('../../../../proto/cellmesh/client/v1/client.proto', import.meta.url)),
);
const ServerMessage = root.lookupType('ServerMessage');
const ClientMessage = root.lookupType('ClientMessage');

export const BASE = 1;
export const CELL = 2;

export const serverBytes = (message) =>
  Uint8Array.from(ServerMessage.encode(ServerMessage.fromObject(message)).finish());
export const clientMessage = (bytes) => ClientMessage.toObject(ClientMessage.decode(bytes), { longs: Number });

export const idBytes = (byte) => new Uint8Array(16).fill(byte);
export const idHex = (byte) => Buffer.from(idBytes(byte)).toString('hex');

/** A map from field index to value. It is spelled out because an object's keys would be strings. */
export const fields = (values) =>
  Uint8Array.from([
    0x80 + Object.keys(values).length,
    ...Object.entries(values).flatMap(([index, value]) => [Number(index), ...encode(value)]),
  ]);

export const shape = (type, members = {}) => ({
  type,
  members: Object.entries(members).map(([name, member]) => ({
    name,
    shape: typeof member === 'string' ? shape(member) : member,
  })),
});

export const kind = (name, fieldNames, calls = []) => ({
  name,
  fields: fieldNames.map((path) => ({ component: path.split('.')[0], name: path.split('.')[1] })),
  calls,
});

export const SCHEMA = {
  kinds: [
    kind(
      'Hero',
      ['Vitals.hp', 'Purse.gold'],
      [
        { name: 'Attack', part: CELL, args: shape('struct', { target: 'entity' }) },
        { name: 'Buy', part: BASE, args: shape('struct', { count: 'u8' }) },
      ],
    ),
    kind('Monster', ['Vitals.hp', 'Beast.species']),
  ],
};

export const SPACE = { name: 'meadow', tickHz: 20, precision: 0.25, viewRadius: 24 };
