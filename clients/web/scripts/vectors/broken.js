import { FIELD, HOLDER } from './edits.js';
import { hex, map, struct, unhex } from './notation.js';
import { ADDED, ANN, AVATAR, BASE, BEAR, CELL, HERO, KINDS, MODIFIED, REMOVED, REPLACED, WATCHED } from './steps.js';
import { baseReset, bytesOf, edits, enter, inMeadow, logIn, reject, update, welcome } from './steps.js';

const SHORT_ID = new Uint8Array(15);

const first = (message) => [reject(message)];
const later = (message) => [...logIn(KINDS.Hero), reject(message)];
const inCell = (content) => [...inMeadow(), reject({ frame: { part: CELL, tick: 101, ...content } })];

function editing(bytes) {
  const values = { [FIELD.gold]: 1, [FIELD.names]: ['a'], [FIELD.items]: map([7, struct({ count: 1 })]) };
  return [...logIn(HOLDER, values), reject({ frame: { part: BASE, updates: [{ shortId: 0, edits: bytes }] } })];
}
const edit = (field, ...rest) => editing(edits([FIELD[field], ...rest]));

export const broken = {
  'a message that is cut short': later(bytesOf({ notice: { text: 'hello' } }).slice(0, -2)),
  'a varint of 11 bytes': later(`1a0c08${'80'.repeat(10)}01`),
  'a length of 4 GiB': later('12ffffffff0f'),
  'a frame that is a varint': later('1001'),
  'wire type 7': later('7f'),
  'a frame before the welcome': first({ frame: baseReset(BASE, ANN, KINDS.Hero) }),
  'a welcome whose entity is not 16 bytes': first(welcome(1, { entity: SHORT_ID })),
  'a Control whose entity is not 16 bytes': later({ control: { turn: 1, entity: SHORT_ID } }),
  'a watch whose entity is not 16 bytes': later({
    frame: baseReset(WATCHED, HERO, KINDS.Guild, {}, { entity: SHORT_ID }),
  }),
  'an avatar with no Control': later({ frame: baseReset(AVATAR, HERO, KINDS.Hero) }),
  'a tick that is skipped': inCell({ tick: 102 }),
  'a tick that is repeated': inCell({ tick: 100 }),
  'an entity that is not 16 bytes': inCell({ enters: [{ ...enter(4, BEAR, 1), entity: SHORT_ID }] }),
  'a kind that is not in the schema': inCell({ enters: [enter(4, BEAR, 3)] }),
  'a short id that is taken': inCell({ enters: [enter(3, BEAR, 1)] }),
  'a leave of what is not in view': inCell({ leaves: [4] }),
  'an update of what has just left': inCell({ leaves: [3], updates: [update(3, [0, MODIFIED, 1])] }),
  'a move of what is not in view': inCell({ moves: unhex('4102') }),
  'a move that is cut short': inCell({ moves: unhex('0508') }),
  'a move with no facing': inCell({ moves: unhex('08') }),
  'arguments that are cut short': inCell({ events: [{ call: { name: 'Said', args: unhex('81a474') } }] }),
  'an edit that is not an array': editing(unhex('03')),
  'an empty edit': editing(unhex('90')),
  'an edit whose head is text': editing(unhex('92a13301')),
  'an edit that is cut short': editing(unhex('9203cd01')),
  'a list that claims 4 billion items': editing(unhex('9207ddffffffff')),
  'a string that claims 4 GiB': editing(unhex('930700dbffffffff')),
  'a value nested 5,000 deep': editing(unhex(`9207${hex(new Uint8Array(5000).fill(0x91))}c0`)),
  'a field that is not in the schema': editing(edits([HOLDER.fields.length, ADDED, 1])),
  'a field that is shown twice': edit('gold', ADDED, 2),
  'a hidden field that is modified': edit('home', MODIFIED, null),
  'a hidden field that is removed': edit('home', REMOVED),
  'a step into a number': edit('gold', MODIFIED, 0, 2),
  'an insertion beyond the end': edit('names', ADDED, 2, 'b'),
  'a removal beyond the end': edit('names', REMOVED, 1),
  'a negative index': edit('names', MODIFIED, -1, 'b'),
  'a key that is added twice': edit('items', ADDED, 7, struct({ count: 2 })),
  'a missing key that is replaced': edit('items', REPLACED, 8, struct({ count: 2 })),
  'a missing key that is removed': edit('items', REMOVED, 8),
  'a step through a missing key': edit('items', MODIFIED, 8, 'count', 2),
};
