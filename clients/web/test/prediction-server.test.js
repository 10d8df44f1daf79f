import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setTimeout as pause } from 'node:timers/promises';
import { Client, Prediction, Walker, Walls } from '../sdk/index.js';
import { Server } from './support/server.js';
import { until } from './support/until.js';

const FRAMES = 180;

test('walking along the walls of a real arena on a slow network brings no correction', async (t) => {
  const server = new Server('arena', ['--latency-ms', '100', '--jitter-ms', '20']);
  const client = new Client();
  t.after(async () => {
    client.close();
    await server.discard();
  });
  await server.start();
  await client.connect(server.streamUrl, { name: 'Ann' });
  await client.call('PlayFree');
  await until('the player to be deployed', () => client.player?.get('Fighter', 'hp') > 0);

  const stage = client.entities.get(client.space.entity);
  const walker = new Walker({ speed: stage.get('Tuning', 'speed'), radius: stage.get('Tuning', 'radius') });
  const prediction = new Prediction(client, 'Controls', {
    step: (at, input, seconds) => walker.step(at, input, seconds, Walls.of(client)),
  });

  // Towards the nearer long wall, and along that to the far side. Each way from a spawn point soon meets a wall.
  const start = client.player.position;
  const input = { x: start.x < 18 ? 0.3 : -0.3, z: start.z < 12 ? -0.9 : 0.9 };
  const touchesWall = ({ x, z }) => !Walls.of(client).isWalkable(x, z + Math.sign(input.z) * (walker.radius + 0.01));

  // The prediction leaves other bodies out, so a computer that touches the player does bring corrections.
  const isTouched = () => {
    const { x, z } = client.player.position;
    const isNear = ({ position }) => Math.hypot(position.x - x, position.z - z) < 3 * walker.radius;
    const others = [...client.entities.values()].filter((entity) => entity !== client.player);
    return others.some((other) => other.get('Fighter', 'hp') > 0 && isNear(other));
  };

  // The prediction has no rule for a fall, so the walk ends if a computer brings the player down.
  const frames = [];
  while (frames.length < FRAMES && client.connected && client.player.get('Fighter', 'hp') > 0) {
    prediction.update(() => input);
    const { correction, state } = prediction;
    if (correction !== undefined) frames.push({ correction, isAtWall: touchesWall(state) && !isTouched() });
    await pause(4);
  }

  const atWall = frames.filter(({ isAtWall }) => isAtWall);
  const exact = atWall.filter(({ correction }) => correction === 0);
  const summary = `${exact.length} of ${atWall.length} frames at a wall had no correction, of ${frames.length} in all`;
  t.diagnostic(summary);
  assert.ok(atWall.length >= 20 && exact.length >= 0.9 * atWall.length, summary);
  assert.ok(Math.abs(client.player.position.x - start.x) > 1, 'the server has moved the player');
  assert.ok(client.roundTripMs > 70, `the round trip takes ${client.roundTripMs} ms`);
});
