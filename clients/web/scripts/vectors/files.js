import { broken } from './broken.js';
import { clock } from './clock.js';
import { edits } from './edits.js';
import { moves } from './moves.js';
import { playback } from './playback.js';
import { sessions } from './sessions.js';
import { values } from './values.js';
import { walker } from './walker.js';

const WIDTH = 120;

const listed = (byName) => Object.entries(byName).map(([name, steps]) => ({ name, steps }));

/** JSON with all that fits on one line left there. */
function print(value, indent = '') {
  const line = JSON.stringify(value);
  if (typeof value !== 'object' || indent.length + line.length <= WIDTH) return line;
  const isList = Array.isArray(value);
  const items = Object.entries(value).map(
    ([key, item]) => `${indent}  ${isList ? '' : `${JSON.stringify(key)}: `}${print(item, `${indent}  `)}`,
  );
  return `${isList ? '[' : '{'}\n${items.join(',\n')}\n${indent}${isList ? ']' : '}'}`;
}

export const FOLDER = new URL('../../../vectors/', import.meta.url);

/** The text of each file, by its name. */
export const FILES = Object.entries({
  values,
  clock,
  edits,
  moves,
  playback,
  walker,
  sessions: listed(sessions),
  broken: listed(broken),
}).map(([name, cases]) => [`${name}.json`, `${print(cases)}\n`]);
