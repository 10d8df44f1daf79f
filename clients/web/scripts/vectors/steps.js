// The small game that the sessions play, and the steps that they are made of.
import { AVATAR, BASE, CELL, WATCHED, kind, serverBytes, shape } from '../../test/support/wire.js';
import { hex, id, pack, struct, unhex } from './notation.js';

export { AVATAR, BASE, CELL, WATCHED };
export { ADDED, MODIFIED, REMOVED, REPLACED } from '../../test/support/wire.js';

/** The first bytes of ids. */
export const ANN = 0xa1;
export const HERO = 0xb1;
export const WOLF = 0xc1;
export const BEAR = 0xc2;
export const GUILD = 0xd1;
export const CLUB = 0xd2;
export const MEADOW = 0xe1;
export const CRYPT = 0xe2;
/** A server starts its event numbers from the time in microseconds. */
export const FIRST = 1_900_000_000_000_001;

const exposed = (name, part, args, reply = 'unit') => ({
  name,
  part,
  args: shape('struct', args),
  reply: shape(reply),
});

export const KINDS = {
  Hero: kind('Hero', { 'Vitals.hp': 'u32', 'Purse.gold': 'u64' }, [
    exposed('Buy', BASE, { count: 'u8' }, 'u32'),
    exposed('Attack', CELL, { target: 'entity' }, 'bool'),
  ]),
  Monster: kind('Monster', { 'Vitals.hp': 'u32', 'Beast.species': 'string' }),
  Account: kind('Account', { 'Roster.count': 'u8' }, [exposed('Play', BASE, { name: 'string' })]),
  Guild: kind('Guild', { 'Charter.name': 'string' }),
  Zone: kind('Zone', {}),
};
export const schemaOf = (...kinds) => ({ game: 'vectors', kinds });
export const CELL_SCHEMA = schemaOf(KINDS.Hero, KINDS.Monster, KINDS.Zone);

export const idBytes = (byte) => unhex(id(byte));
export const space = (name, byte) => ({ name, tickHz: 20, precision: 0.25, viewRadius: 24, entity: idBytes(byte) });

/** Each edit is a field's index, a change, the steps, and the value. */
export const edits = (...list) =>
  Buffer.concat(list.map(([field, change, ...rest]) => pack([field * 4 + change, ...rest])));

/** `values` are by the fields' indices. */
export function enter(shortId, byte, kind, values = {}, pose) {
  const added = Object.entries(values).map(([index, value]) => [Number(index), 0, value]);
  return { shortId, entity: idBytes(byte), kind, pose, edits: edits(...added) };
}

export const update = (shortId, ...list) => ({ shortId, edits: edits(...list) });
export const bytesOf = (message) => (typeof message === 'string' ? message : hex(serverBytes(message)));

/** `message` is one of client.proto, or hex. */
export const receive = (note, message, expect = {}) => ({ note, receive: bytesOf(message), expect });
export const frame = (note, content, expect) => receive(note, { frame: content }, expect);
export const reject = (message) => ({ note: 'It breaks the protocol', reject: bytesOf(message) });
export const reconnect = (note, resume) => ({ note, reconnect: resume, expect: {} });

/** A call as it is on the wire. */
export const wired = (part, number, turn, name, args, wantsReply = true) => ({
  part,
  number,
  turn,
  name,
  args: struct(args),
  wants_reply: wantsReply,
});

export function call(note, made, sent = [made]) {
  return { note, call: made, expect: { sent } };
}

export const token = (byte) => hex(new Uint8Array(24).fill(byte));

export function welcome(tokenByte, more) {
  const resumeToken = unhex(token(tokenByte));
  return { welcome: { version: 1, capabilities: 1, entity: idBytes(ANN), resumeToken, serverMicros: FIRST, ...more } };
}

/** The first frame of a base part's series. */
export function baseReset(part, byte, kind, values, more) {
  const series = { part, reset: true, schema: schemaOf(kind), firstEvent: FIRST, enters: [enter(0, byte, 0, values)] };
  return { ...series, entity: part === WATCHED ? idBytes(byte) : undefined, ...more };
}

export function cellReset(tick, enters, more) {
  const meadow = space('meadow', MEADOW);
  return { part: CELL, tick, reset: true, schema: CELL_SCHEMA, space: meadow, firstEvent: FIRST, enters, ...more };
}

export const said = (...texts) => texts.map((text) => ({ call: { name: 'Said', args: pack(struct({ text })) } }));
export const heard = (...texts) => texts.map((text) => ({ name: 'Said', args: struct({ text }) }));
export const reply = (number, value) => ({ reply: { number, value: pack(value) } });

export const seen = (byte, kind, fields, pose = null) => ({ id: id(byte), kind, fields, pose });
export const at = (x, y, z, facing = 0) => ({ x, y, z, facing });
export const ack = (part, event, byte) => ({ part, entity: byte ? id(byte) : '', event });
export const ping = (turn, ...acks) => ({ turn, welcomed: true, acks });

export const logIn = (kind, values) => [
  receive('The welcome', welcome(1, { guestToken: '0f'.repeat(16) }), { account: null, player: null, ping: ping(0) }),
  frame('The base part', baseReset(BASE, ANN, kind, values), { account: id(ANN), player: id(ANN) }),
];

/** Ann is a hero with 10 gold, at tick 100 of the meadow, where a wolf has short id 3. */
export const inMeadow = () => [
  ...logIn(KINDS.Hero, { 1: 10 }),
  frame('The cell part', cellReset(100, [enter(0, ANN, 0, { 0: 90 }, {}), enter(3, WOLF, 1, { 0: 30 }, { x: 8 })]), {
    view: [id(ANN), id(WOLF)],
  }),
];
