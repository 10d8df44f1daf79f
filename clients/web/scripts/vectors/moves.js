import { unhex } from './notation.js';
import { ANN, BEAR, CELL, KINDS, WOLF, at, cellReset, enter, frame, logIn, seen } from './steps.js';

const ORIGIN = at(0, 0, 0);

/** Ann has short id 0, a wolf 3 and a bear 300. Each step is a note, the packed moves, and the three poses after them. */
function story(name, start, ...steps) {
  const enters = [enter(0, ANN, 0, {}, start), enter(3, WOLF, 1, {}, {}), enter(300, BEAR, 1, {}, {})];
  const step = ([note, moves, ann, wolf = ORIGIN, bear = ORIGIN], index) =>
    frame(
      note,
      { part: CELL, tick: 2 + index, moves: unhex(moves.replaceAll(' ', '')) },
      { entities: [seen(ANN, 'Hero', {}, ann), seen(WOLF, 'Monster', {}, wolf), seen(BEAR, 'Monster', {}, bear)] },
    );
  return { name, steps: [...logIn(KINDS.Hero), frame('A unit is 0.25 m', cellReset(1, enters)), ...steps.map(step)] };
}

export const moves = [
  story("the page's example", {}, ['Id 0 moves, and id 3 turns', '05 08 03  28 40', at(1, 0, -0.5), at(0, 0, 0, 64)]),
  story(
    'changes add up',
    { x: 4, y: -8, z: 12, facing: 128 },
    ['Nothing moves', '', at(1, -2, 3, 128)],
    ['x alone', '01 02', at(1.25, -2, 3, 128)],
    ['y alone', '02 01', at(1.25, -2.25, 3, 128)],
    ['z alone, by a varint of two bytes', '04 80 01', at(1.25, -2.25, 19, 128)],
    ['A facing is one byte, and not a change', '08 ff', at(1.25, -2.25, 19, 255)],
    ['All four', '0f 09 12 97 01 00', ORIGIN],
  ),
  story(
    'gaps',
    {},
    ["The first entry's id is its gap", '31 08', ORIGIN, at(1, 0, 0)],
    ['A head of two bytes', 'c4 25 08', ORIGIN, at(1, 0, 0), at(0, 0, 1)],
    ['Later gaps count from the id before', '02 08  22 10  82 25 18', at(0, 1, 0), at(1, 2, 0), at(0, 3, 1)],
  ),
  story(
    '32-bit wrapping',
    { x: 2 ** 31 - 128 },
    ['Over the top, by 256', '01 80 04', at(-536_870_880, 0, 0)],
    ['The widest change, -2^31', '01 ff ff ff ff 0f', at(32, 0, 0)],
  ),
];
