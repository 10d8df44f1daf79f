import { setTimeout as pause } from 'node:timers/promises';

/** A running server, as typescript.test.js hands it over. */
export interface World {
  url: string;
  ctl(...args: string[]): Promise<any>;
}

/** The way to it, which fails on demand. */
export interface Network {
  swallowed: number;
  swallow(way: 'up' | 'down'): void;
  cut(): void;
}

/** It looks often, so that a probe can also sample what moves. */
export async function until<Found>(what: string, probe: () => Found): Promise<NonNullable<Found>> {
  for (const deadline = performance.now() + 60_000; performance.now() < deadline; await pause(5)) {
    const found = probe();
    if (found) return found;
  }
  throw new Error(`gave up waiting for ${what}`);
}
