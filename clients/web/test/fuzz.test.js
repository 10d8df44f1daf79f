import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Closed, Refusal } from '../sdk/index.js';
import { Deframer, withLengthPrefix } from '../sdk/framing.js';
import { resolveRefs } from '../sdk/shapes.js';
import { decodeValue } from '../sdk/values.js';
import { Stage, unhex, vectors } from './support/vectors.js';

const SEED = Number(process.env.FUZZ_SEED ?? 1);
const ROUNDS = Number(process.env.FUZZ_ROUNDS ?? 2500);
/** Bytes that begin long lengths, containers and extensions. */
const TELLING = [0x00, 0x7f, 0x80, 0x81, 0x91, 0xc0, 0xc1, 0xc6, 0xd8, 0xdb, 0xdd, 0xdf, 0xff];

class Dice {
  #state = SEED;

  /** Mulberry32. */
  below(bound) {
    this.#state = (this.#state + 0x6d2b79f5) | 0;
    let mixed = this.#state;
    mixed = Math.imul(mixed ^ (mixed >>> 15), mixed | 1);
    mixed ^= mixed + Math.imul(mixed ^ (mixed >>> 7), mixed | 61);
    return ((mixed ^ (mixed >>> 14)) >>> 0) % bound;
  }

  pick(items) {
    return items[this.below(items.length)];
  }

  /** Mostly in place, because a changed length stops at the outermost message. */
  mutate(original) {
    const bytes = [...original];
    for (let count = 1 + this.below(3); count > 0; count--) {
      const at = this.below(bytes.length + 1);
      const way = this.below(12);
      if (way < 5) bytes[at] ^= 1 << this.below(8);
      else if (way < 8) bytes[at] = this.pick(TELLING);
      else if (way < 10) bytes[at] = this.below(256);
      else if (way < 11) bytes.splice(at, 1 + this.below(8));
      else bytes.splice(at, 0, ...bytes.slice(this.below(at + 1), at));
    }
    return Uint8Array.from(bytes);
  }
}

/** The SDK's own refusals are RangeErrors. So are the engine's for a full stack or a huge array, which start in capitals. */
function assertClean(error, input) {
  const isClean =
    error instanceof RangeError && !/^(Maximum|Invalid|Offset|Array|Start|The|Cannot)/.test(error.message);
  assert.ok(isClean, `seed ${SEED}, ${Buffer.from(input).toString('hex')}: ${error.stack}`);
}

function assertBothOutcomes(refused) {
  assert.ok(refused > ROUNDS / 10 && refused < ROUNDS * 0.9, `${refused} of ${ROUNDS} were refused`);
}

test('a mutated value decodes, or is refused cleanly', () => {
  const dice = new Dice();
  const cases = vectors('values');
  resolveRefs({ kinds: [{ fields: cases, calls: [] }] });
  let refused = 0;
  for (let round = 0; round < ROUNDS; round++) {
    const bytes = dice.mutate(unhex(dice.pick(dice.pick(cases).encodings)));
    try {
      decodeValue(bytes, dice.pick(cases).shape);
    } catch (error) {
      assertClean(error, bytes);
      refused++;
    }
  }
  assertBothOutcomes(refused);
});

test('a session with a mutated message goes on, or ends with bad_message', async (t) => {
  t.mock.timers.enable({ apis: ['setInterval', 'setTimeout'] });
  const dice = new Dice();
  const cases = ['edits', 'moves', 'sessions', 'broken'].flatMap(vectors);
  let refused = 0;
  for (let round = 0; round < ROUNDS; round++) {
    const { steps } = dice.pick(cases);
    const victim = dice.pick(steps.filter((step) => step.receive ?? step.reject));
    const mutated = dice.mutate(unhex(victim.receive ?? victim.reject));
    const stage = new Stage(t.mock.timers);
    const { client } = stage;
    const failures = [];
    let closed;
    client.on('close', (cause) => (closed = cause));
    for (const step of steps) {
      if (closed) break;
      if (step.reconnect) stage.reconnect();
      else if (!step.call) stage.receive(step === victim ? mutated : unhex(step.receive ?? step.reject));
      else if (client.account) (async () => stage.call(step.call))().catch((error) => failures.push(error));
      for (const entity of client.entities.values()) entity.positionAt(performance.now());
    }
    stage.pass();
    client.close();
    await null;
    assert.deepEqual(
      failures.filter((error) => !(error instanceof Refusal || error instanceof Closed)),
      [],
    );
    if (closed.code === 'bad_message') {
      assertClean(closed.cause, mutated);
      refused++;
    }
  }
  assertBothOutcomes(refused);
});

test('a stream gives the same messages wherever it is cut', () => {
  const dice = new Dice();
  for (let round = 0; round < 200; round++) {
    const messages = Array.from({ length: 8 }, () =>
      Uint8Array.from({ length: dice.pick([0, 1, 5, 300]) }, () => dice.below(256)),
    );
    const stream = Buffer.concat(messages.map(withLengthPrefix));
    const deframer = new Deframer();
    const taken = [];
    let start = 0;
    while (start < stream.length) {
      const end = start + dice.pick([0, 1, 3, 400]);
      taken.push(...deframer.take(stream.subarray(start, end)));
      start = end;
    }
    assert.deepEqual(taken, messages);
  }
});
