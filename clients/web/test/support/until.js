import { setTimeout as pause } from 'node:timers/promises';

/** Polls until `probe` gives something truthy, and returns that. */
export async function until(what, probe, timeoutMs = 60_000) {
  const deadline = performance.now() + timeoutMs;
  for (;;) {
    const found = await probe();
    if (found) return found;
    if (performance.now() > deadline) throw new Error(`gave up after ${timeoutMs / 1000} s of waiting for ${what}`);
    await pause(100);
  }
}
