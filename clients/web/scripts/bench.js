// Times the decoding of frames and their application to the replica. Prints nanoseconds per entity update, as JSON.
// An update is one entity in one frame. clients/csharp/bench plays the same frames.
import assert from 'node:assert/strict';
import { toId } from '../sdk/bytes.js';
import { decodeServerMessage } from '../sdk/messages.js';
import { MoveFlag } from '../sdk/protocol.js';
import { Replicas } from '../sdk/replicas.js';
import { CELL, MODIFIED, SPACE, edits, fields, kind, serverBytes } from '../test/support/wire.js';

const USUAL_ENTITIES = 50;
const LARGE_ENTITIES = 500;
/** How many frames follow the reset. */
const TICKS = 1000;
/** Each entity's health changes once in this many ticks, to the number of the tick. */
const HEALTH_PERIOD = 10;
/** The fastest round counts, because the others include the compiler's warm-up and the machine's other work. */
const ROUNDS = 15;
const NAME_FIELD = 0;
const HEALTH_FIELD = 1;

/** @param {number} shortId */
function entityId(shortId) {
  const bytes = new Uint8Array(16);
  new DataView(bytes.buffer).setUint32(0, shortId + 1);
  return bytes;
}

/** @param {number} count @returns {Uint8Array} */
function resetFrame(count) {
  const enters = [];
  for (let shortId = 0; shortId < count; shortId++) {
    const values = fields({ [NAME_FIELD]: `Monster ${shortId}`, [HEALTH_FIELD]: 0 });
    enters.push({ shortId, entity: entityId(shortId), pose: { x: shortId }, edits: values });
  }

  const schema = { kinds: [kind('Monster', { 'Label.name': 'string', 'Vitals.health': 'u32' })] };
  return serverBytes({ frame: { part: CELL, reset: true, schema, space: SPACE, enters } });
}

/** @param {number} count @param {number} tick @returns {Uint8Array} */
function tickFrame(count, tick) {
  const moves = [];
  const updates = [];
  for (let shortId = 0; shortId < count; shortId++) {
    // By +3 in x and -2 in z, as zigzag varints.
    moves.push(MoveFlag.X | MoveFlag.Z | MoveFlag.FACING, 6, 3, tick % 256);
    if ((tick + shortId) % HEALTH_PERIOD === 0) updates.push({ shortId, edits: edits([HEALTH_FIELD, MODIFIED, tick]) });
  }
  return serverBytes({ frame: { part: CELL, tick, moves: Uint8Array.from(moves), updates } });
}

/** @param {number} count @returns {Uint8Array[]} */
function buildFrames(count) {
  const frames = [resetFrame(count)];
  for (let tick = 1; tick <= TICKS; tick++) frames.push(tickFrame(count, tick));
  return frames;
}

/** @param {Replicas} replicas @param {number} count */
function checkEndState(replicas, count) {
  assert.equal(replicas.inView.size, count);
  for (let shortId = 0; shortId < count; shortId++) {
    const entity = replicas.inView.get(toId(entityId(shortId)));
    assert.ok(entity);
    assert.equal(entity.get('Label', 'name'), `Monster ${shortId}`);
    assert.equal(entity.get('Vitals', 'health'), TICKS - ((TICKS + shortId) % HEALTH_PERIOD));
    assert.deepEqual(entity.position, positionAt(shortId, TICKS));
    assert.deepEqual(entity.positionAt(arrivalMs(TICKS)), positionAt(shortId, TICKS - 2));
  }
}

/** @param {number} shortId @param {number} tick */
function positionAt(shortId, tick) {
  const { precision } = SPACE;
  const facing = ((tick % 256) / 128) * Math.PI;
  return { x: (shortId + 3 * tick) * precision, y: 0, z: -2 * tick * precision, facing };
}

/** @param {number} tick */
function arrivalMs(tick) {
  return (tick * 1000) / SPACE.tickHz;
}

/** @param {Uint8Array[]} frames @param {number} count @returns {number} Nanoseconds per entity update. */
function play(frames, count) {
  const replicas = new Replicas();
  const startMs = performance.now();
  for (const bytes of frames) {
    const { frame } = decodeServerMessage(bytes);
    assert.ok(frame);
    replicas.apply(frame, arrivalMs(frame.tick));
  }
  const elapsedMs = performance.now() - startMs;

  checkEndState(replicas, count);
  return (elapsedMs * 1e6) / (frames.length * count);
}

const usualFrames = buildFrames(USUAL_ENTITIES);
const largeFrames = buildFrames(LARGE_ENTITIES);
let usualNs = Infinity;
let largeNs = Infinity;
for (let round = 0; round < ROUNDS; round++) {
  usualNs = Math.min(usualNs, play(usualFrames, USUAL_ENTITIES));
  largeNs = Math.min(largeNs, play(largeFrames, LARGE_ENTITIES));
}
console.log(JSON.stringify({ usual_ns: Number(usualNs.toFixed(1)), large_ns: Number(largeNs.toFixed(1)) }));
