import { kind, shape } from '../../test/support/wire.js';
import { entity, hex, id, pack, struct, unhex } from './notation.js';
import {
  ANN,
  AVATAR,
  BASE,
  BEAR,
  CELL,
  CLUB,
  CRYPT,
  FIRST,
  GUILD,
  HERO,
  KINDS,
  MEADOW,
  WATCHED,
  WOLF,
} from './steps.js';
import { MODIFIED, ack, at, baseReset, bytesOf, call, cellReset, enter, frame, heard, idBytes } from './steps.js';
import { inMeadow, logIn, ping, receive, reconnect, reply, said, schemaOf, seen, space, token } from './steps.js';
import { update, welcome, wired } from './steps.js';

const ORIGIN = at(0, 0, 0);
const ann = (fields, pose) => seen(ANN, 'Hero', fields, pose);
const buy = (part, number, turn, wantsReply) => wired(part, number, turn, 'Buy', { count: number }, wantsReply);
const attack = (number, turn) => wired(CELL, number, turn, 'Attack', { target: entity(WOLF) });
const play = (number, turn) => wired(BASE, number, turn, 'Play', { name: 'Bo' });
const resume = (tokenByte, attempt, control = null) => ({ token: token(tokenByte), attempt, control });
const inSpace = (name, byte) => ({ name, entity: id(byte), tick_hz: 20 });
const guild = (byte, more) => baseReset(WATCHED, byte, KINDS.Guild, { 0: 'Owls' }, more);

/** A stamp may use all of its 64 bits. */
const STAMP = '18446744073709551557';
const control = (turn, byte) => ({ control: { turn, entity: idBytes(byte), stamp: STAMP } });

/** Fields 100 to 103: a varint, 8 bytes, a length with its bytes, and 4 bytes. */
const UNKNOWN = 'a0068101' + 'a9060102030405060708' + 'b20602ffff' + 'bd0601020304';
/** A field of a message, for what client.proto cannot say. */
const nested = (number, content) => hex([number * 8 + 2, content.length / 2]) + content;
const contentOf = (message) => bytesOf(message).slice(4);

export const sessions = {
  'a login that waits its turn': [
    receive('Second', { queued: { position: 2 } }, { queued: 2, ping: { turn: 0, welcomed: false, acks: [] } }),
    receive('First', { queued: { position: 1 } }, { queued: 1 }),
    ...logIn(KINDS.Hero, { 1: 10 }),
    receive(
      'A pong changes nothing',
      { pong: { serverMicros: FIRST } },
      { entities: [ann({ 'Purse.gold': 10 })], space: null },
    ),
    receive('A notice', { notice: { text: 'Back at <b>6</b> ☕' } }, { notices: ['Back at <b>6</b> ☕'] }),
  ],

  'a view': [
    ...logIn(KINDS.Hero, { 1: 10 }),
    frame(
      'Each series has its own schema and short ids',
      cellReset(100, [enter(0, ANN, 0, { 0: 90 }, { x: 4, z: -8, facing: 64 }), enter(1, MEADOW, 2, {}, {})]),
      {
        space: inSpace('meadow', MEADOW),
        view: [id(ANN), id(MEADOW)],
        entities: [ann({ 'Vitals.hp': 90, 'Purse.gold': 10 }, at(1, 0, -2, 64)), seen(MEADOW, 'Zone', {}, ORIGIN)],
      },
    ),
    frame(
      'A wolf enters',
      { part: CELL, tick: 101, enters: [enter(2, WOLF, 1, { 0: 30, 1: 'Wolf' }, {})] },
      {
        view: [id(ANN), id(WOLF), id(MEADOW)],
      },
    ),
    frame(
      "A bear takes the wolf's short id, moves and is hurt, all in one frame",
      {
        part: CELL,
        tick: 102,
        leaves: [2],
        enters: [enter(2, BEAR, 1, { 0: 50 }, { x: 4 })],
        moves: unhex('2108'),
        updates: [update(2, [0, MODIFIED, 45])],
        events: [{ call: { name: 'Died', args: pack(struct({ who: entity(WOLF) })) } }],
      },
      {
        view: [id(ANN), id(BEAR), id(MEADOW)],
        entities: [
          ann({ 'Vitals.hp': 90, 'Purse.gold': 10 }, at(1, 0, -2, 64)),
          seen(BEAR, 'Monster', { 'Vitals.hp': 45 }, at(2, 0, 0)),
          seen(MEADOW, 'Zone', {}, ORIGIN),
        ],
        calls: [{ name: 'Died', args: struct({ who: entity(WOLF) }) }],
      },
    ),
    frame(
      'A reset keeps the schema, and its tick may be lower',
      cellReset(7, [enter(0, ANN, 0, { 0: 80 }, { y: 3 })], {
        schema: undefined,
        space: { ...space('crypt', CRYPT), precision: 0.5 },
      }),
      {
        space: inSpace('crypt', CRYPT),
        view: [id(ANN)],
        entities: [ann({ 'Vitals.hp': 80, 'Purse.gold': 10 }, at(0, 1.5, 0))],
      },
    ),
    frame(
      'In no space',
      { part: CELL, reset: true, firstEvent: FIRST },
      {
        space: null,
        view: [],
        player: id(ANN),
        entities: [ann({ 'Purse.gold': 10 })],
      },
    ),
  ],

  'the cell part comes first': [
    receive('The welcome', welcome(1)),
    frame('The cell part', cellReset(1, [enter(0, ANN, 0, { 0: 90 }, {})]), { account: null, player: id(ANN) }),
    frame('The base part', baseReset(BASE, ANN, KINDS.Hero, { 1: 10 }), {
      account: id(ANN),
      entities: [ann({ 'Vitals.hp': 90, 'Purse.gold': 10 }, ORIGIN)],
    }),
  ],

  'a newer game numbers its kinds and fields differently': [
    ...inMeadow(),
    frame(
      'The cell part is upgraded',
      cellReset(101, [enter(0, ANN, 1, { 0: 5, 1: 90 }, {})], {
        upgraded: true,
        schema: schemaOf(KINDS.Zone, kind('Hero', { 'Vitals.mana': 'u8', 'Vitals.hp': 'u32' })),
      }),
      { entities: [ann({ 'Vitals.mana': 5, 'Vitals.hp': 90, 'Purse.gold': 10 }, ORIGIN)] },
    ),
    frame('Field 1 of the cell part', { part: CELL, tick: 102, updates: [update(0, [1, MODIFIED, 70])] }),
    frame(
      'Field 1 of the base part',
      { part: BASE, updates: [update(0, [1, MODIFIED, 11])] },
      {
        entities: [ann({ 'Vitals.mana': 5, 'Vitals.hp': 70, 'Purse.gold': 11 }, ORIGIN)],
      },
    ),
  ],

  'calls and their replies': [
    ...inMeadow(),
    call('To the base part', buy(BASE, 1, 0)),
    call('The cell part has its own numbers', attack(1, 0)),
    call('A second', buy(BASE, 2, 0)),
    call('One that wants no reply', buy(BASE, 3, 0, false)),
    frame(
      'A later call is answered first',
      { part: BASE, lastCall: 2, events: [reply(2, 20)] },
      {
        replies: [{ part: BASE, number: 2, value: 20 }],
      },
    ),
    frame(
      "The frame's part tells which call",
      { part: CELL, tick: 101, lastCall: 1, events: [reply(1, true)] },
      {
        replies: [{ part: CELL, number: 1, value: true }],
      },
    ),
    frame(
      'Refusals, between calls from the server',
      {
        part: BASE,
        lastCall: 3,
        events: [
          ...said('a'),
          {
            reply: {
              number: 1,
              refusal: { code: 'poor', reason: 'No gold.', cause: 'Poor', detail: pack(struct({ short: 3 })) },
            },
          },
          { reply: { number: 3, refusal: { code: 'overloaded', reason: 'Later.' } } },
          ...said('b'),
        ],
      },
      {
        calls: heard('a', 'b'),
        replies: [
          {
            part: BASE,
            number: 1,
            refusal: { code: 'poor', reason: 'No gold.', cause: 'Poor', detail: struct({ short: 3 }) },
          },
        ],
        refused_sends: ['overloaded'],
        ping: ping(0, ack(BASE, FIRST + 4), ack(CELL, FIRST)),
      },
    ),
  ],

  'a handover, a resume and a handover back': [
    ...logIn(KINDS.Account, { 0: 1 }),
    call('Before any Control', play(1, 0)),
    receive('To a hero', control(1, HERO), { account: id(ANN), player: null, ping: ping(1) }),
    frame(
      "The account's reply still comes",
      { part: BASE, lastCall: 1, events: [reply(1, null)] },
      {
        replies: [{ part: BASE, number: 1, value: null }],
      },
    ),
    frame('The avatar', baseReset(AVATAR, HERO, KINDS.Hero, { 1: 10 }, { events: said('a') }), {
      player: id(HERO),
      calls: heard('a'),
    }),
    frame('Its cell part', cellReset(1, [enter(0, HERO, 0, { 0: 90 }, {})], { events: said('b') }), {
      entities: [
        seen(ANN, 'Account', { 'Roster.count': 1 }),
        seen(HERO, 'Hero', { 'Vitals.hp': 90, 'Purse.gold': 10 }, ORIGIN),
      ],
      calls: heard('b'),
      ping: ping(1, ack(BASE, FIRST), ack(CELL, FIRST), ack(AVATAR, FIRST)),
    }),
    call("An avatar's base call", buy(AVATAR, 1, 1)),
    call("An avatar's cell call", attack(1, 1)),
    call("The account's numbers go on", play(2, 1)),
    reconnect('The last Control goes back', resume(1, 1, { turn: 1, entity: id(HERO), stamp: STAMP })),
    receive('Back', welcome(2), { sent: [play(2, 1), attack(1, 1), buy(AVATAR, 1, 1)] }),
    frame('The account again', baseReset(BASE, ANN, KINDS.Account, { 0: 1 }, { firstEvent: FIRST + 1, lastCall: 1 })),
    receive('Back to the account', control(2, ANN), {
      player: id(ANN),
      space: null,
      view: [],
      entities: [seen(ANN, 'Account', { 'Roster.count': 1 })],
      replies: [CELL, AVATAR].map((part) => ({ part, number: 1, refusal: { code: 'not_in_control' } })),
      ping: ping(2, ack(BASE, FIRST)),
    }),
    receive('To the hero again', control(3, HERO)),
    frame('Its event numbers were cleared', baseReset(AVATAR, HERO, KINDS.Hero, {}, { events: said('c') }), {
      calls: heard('c'),
    }),
    call('And its calls count from 1', buy(AVATAR, 1, 3)),
    reconnect('Another break', resume(2, 2, { turn: 3, entity: id(HERO), stamp: STAMP })),
    receive('Calls that were given up do not go again', welcome(3), { sent: [play(2, 1), buy(AVATAR, 1, 3)] }),
  ],

  'a resume': [
    ...inMeadow(),
    call('It runs, but its reply is lost', buy(BASE, 1, 0)),
    call('It is lost', buy(BASE, 2, 0, false)),
    call('It runs, but the client does not learn so', attack(1, 0)),
    frame(
      'Two events',
      { part: BASE, lastCall: 1, events: said('a', 'b') },
      { calls: heard('a', 'b'), ping: ping(0, ack(BASE, FIRST + 1)) },
    ),
    reconnect('The connection breaks', resume(1, 1)),
    call('A call waits for the welcome', buy(BASE, 3, 0), []),
    reconnect('The attempt fails', resume(1, 2)),
    receive(
      'Not welcomed yet',
      { queued: { position: 1 } },
      { queued: 1, ping: { ...ping(0, ack(BASE, FIRST + 1)), welcomed: false } },
    ),
    receive('Unconfirmed calls go again', welcome(2), {
      sent: [buy(BASE, 2, 0, false), buy(BASE, 3, 0), attack(1, 0)],
      ping: ping(0, ack(BASE, FIRST + 1)),
    }),
    frame(
      'Only events that it has had',
      baseReset(BASE, ANN, KINDS.Hero, { 1: 9 }, { lastCall: 1, events: said('a') }),
      {
        ping: ping(0, ack(BASE, FIRST + 1)),
      },
    ),
    frame(
      'They go on in the next frame',
      { part: BASE, lastCall: 3, events: [...said('b'), reply(1, 10), ...said('c'), reply(3, 30)] },
      {
        calls: heard('c'),
        replies: [
          { part: BASE, number: 1, value: 10 },
          { part: BASE, number: 3, value: 30 },
        ],
      },
    ),
    frame(
      'The wolf has gone meanwhile',
      cellReset(160, [enter(0, ANN, 0, { 0: 70 }, {})], { lastCall: 1, events: [reply(1, true)] }),
      {
        entities: [ann({ 'Vitals.hp': 70, 'Purse.gold': 9 }, ORIGIN)],
        replies: [{ part: CELL, number: 1, value: true }],
        ping: ping(0, ack(BASE, FIRST + 4), ack(CELL, FIRST)),
      },
    ),
    call('Numbers go on', buy(BASE, 4, 0)),
    reconnect('The new token, and attempts count over the session', resume(2, 3)),
    receive('Only the last call is unconfirmed', welcome(3), { sent: [buy(BASE, 4, 0)] }),
    frame(
      'A reply comes again',
      baseReset(BASE, ANN, KINDS.Hero, {}, { firstEvent: FIRST + 4, lastCall: 3, events: [reply(3, 30)] }),
    ),
    frame(
      'After a crash the numbers jump',
      baseReset(BASE, ANN, KINDS.Hero, {}, { firstEvent: FIRST + 5000, events: said('d') }),
      {
        calls: heard('d'),
        ping: ping(0, ack(BASE, FIRST + 5000), ack(CELL, FIRST)),
      },
    ),
  ],

  watches: [
    ...logIn(KINDS.Hero),
    frame('A guild', guild(GUILD, { events: said('a') }), { watched: [id(GUILD)], view: [], calls: heard('a') }),
    frame('Another has its own event numbers', guild(CLUB, { events: said('b', 'c') }), {
      watched: [id(GUILD), id(CLUB)],
      calls: heard('b', 'c'),
      ping: ping(0, ack(WATCHED, FIRST, GUILD), ack(WATCHED, FIRST + 1, CLUB)),
    }),
    frame(
      'One changes',
      { part: WATCHED, entity: idBytes(CLUB), updates: [update(0, [0, MODIFIED, 'Larks'])] },
      {
        entities: [
          ann({}),
          seen(GUILD, 'Guild', { 'Charter.name': 'Owls' }),
          seen(CLUB, 'Guild', { 'Charter.name': 'Larks' }),
        ],
      },
    ),
    reconnect('The connection breaks', resume(1, 1)),
    receive('Each is taken for gone', welcome(2), { watched: [] }),
    frame('One comes back, and has kept its event number', guild(GUILD, { events: said('a', 'd') }), {
      watched: [id(GUILD)],
      calls: heard('d'),
    }),
    frame(
      'Its watch ends',
      { part: WATCHED, entity: idBytes(GUILD), leaves: [0], events: said('e') },
      { watched: [], calls: heard('e') },
    ),
    frame('A new watch brings its schema', guild(GUILD, { firstEvent: FIRST + 100, events: said('f') }), {
      watched: [id(GUILD)],
      calls: heard('f'),
    }),
  ],

  'a session that cannot resume has no event numbers': [
    receive('No token', welcome(0, { capabilities: 0, resumeToken: undefined })),
    frame('An event', baseReset(BASE, ANN, KINDS.Hero, {}, { firstEvent: 0, events: said('a') }), {
      calls: heard('a'),
    }),
    frame('None is skipped', baseReset(BASE, ANN, KINDS.Hero, {}, { firstEvent: 0, events: said('a') }), {
      calls: heard('a'),
      ping: ping(0),
    }),
  ],

  'what a newer server may send': [
    ...logIn(KINDS.Hero, { 1: 10 }),
    receive('An unknown message', nested(15, '0801')),
    receive('Unknown fields of each wire type', UNKNOWN + nested(7, UNKNOWN + contentOf({ notice: { text: 'hi' } })), {
      notices: ['hi'],
    }),
    receive(
      'The same in a frame',
      nested(2, contentOf({ frame: { part: BASE, updates: [update(0, [1, MODIFIED, 11])] } }) + UNKNOWN),
      {
        entities: [ann({ 'Purse.gold': 11 })],
      },
    ),
    receive(
      'An unknown event has a number too',
      nested(2, '0801' + nested(11, nested(9, '0801')) + contentOf({ frame: { events: said('a') } })),
      { calls: heard('a'), ping: ping(0, ack(BASE, FIRST + 1)) },
    ),
    frame('A frame of an unknown part', baseReset(9, WOLF, KINDS.Monster, { 0: 1 }, { events: said('x', 'y', 'z') }), {
      entities: [ann({ 'Purse.gold': 11 })],
      ping: ping(0, ack(BASE, FIRST + 1)),
    }),
    frame(
      'A field of an unknown shape',
      baseReset(BASE, ANN, kind('Hero', { 'Purse.rate': shape('decimal') }), { 0: [1, 2] }, { firstEvent: FIRST + 2 }),
      {
        entities: [ann({ 'Purse.rate': [1, 2] })],
      },
    ),
  ],

  'leaves that are not packed': [
    ...inMeadow(),
    receive('As protobuf allows', nested(2, '0802' + '1065' + '3803'), { view: [id(ANN)] }),
  ],
};

for (const [code, resumes] of Object.entries({
  shutting_down: true,
  unavailable: true,
  timeout: true,
  kicked: false,
  replaced: false,
  a_newer_code: false,
})) {
  const close = { code, reason: 'For people.' };
  sessions[`closed with ${code}`] = [
    ...logIn(KINDS.Hero),
    receive('The last message', { close }, { close: { ...close, resumes } }),
  ];
}
