// Unpacks `Frame.moves`. "Movement" in docs/protocol.md gives the format.
import { ByteReader } from './bytes.js';
import { HeadBits, MoveFlag } from './protocol.js';
import { readVarint, readZigzag } from './varint.js';

/**
 * How one entity moved since the previous frame. `facing` is its new facing, or undefined if it did not turn.
 * @typedef {{ shortId: number, dx: number, dy: number, dz: number, facing?: number }} Move
 */

/** A head may have more than the 32 bits that a shift can handle, so it is split by division. */
const FLAG_COMBINATIONS = 2 ** HeadBits.MOVE_FLAGS;

/** @param {Uint8Array} bytes @returns {Generator<Move>} */
export function* decodeMoves(bytes) {
  const reader = new ByteReader(bytes);
  let nextShortId = 0;
  while (!reader.done) {
    const head = readVarint(reader);
    const flags = head % FLAG_COMBINATIONS;
    const gap = Math.floor(head / FLAG_COMBINATIONS);
    const shortId = nextShortId + gap;
    nextShortId = shortId + 1;

    yield {
      shortId,
      dx: flags & MoveFlag.X ? readZigzag(reader) : 0,
      dy: flags & MoveFlag.Y ? readZigzag(reader) : 0,
      dz: flags & MoveFlag.Z ? readZigzag(reader) : 0,
      facing: flags & MoveFlag.FACING ? reader.byte() : undefined,
    };
  }
}
