import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { chromium } from 'playwright-core';

export function launchBrowser() {
  const onPath = (process.env.PATH ?? '').split(delimiter).map((folder) => join(folder, 'chromium'));
  const executablePath = process.env.CHROMIUM ?? onPath.find((path) => existsSync(path));
  if (!executablePath) throw new Error('no chromium on PATH: install it, or name a browser in CHROMIUM');
  return chromium.launch({ executablePath, args: ['--disable-gpu', '--disable-quic'] });
}

/** Ends the session of a game's page, by a second login to its account that goes straight to the server. */
export function logInElsewhere(page, server) {
  return page.evaluate(async (url) => {
    const { Client } = await import('/sdk/index.js');
    const { session } = await import('/main.js');
    await new Client().connect(url, { guestToken: session.client.guestToken });
  }, server.webSocketUrl);
}

/** Checks that a game's page shows an operator's notice as text, and hides it when the player dismisses it. */
export async function checkNotice(page, server) {
  await server.ctl('broadcast', 'Back at <b>six</b>.');
  await page.waitForSelector('#broadcast');
  assert.equal(await page.textContent('#broadcast-text'), 'Back at <b>six</b>.');

  await page.click('#broadcast-close');
  await page.waitForSelector('#broadcast', { state: 'hidden' });
}

/**
 * A browser profile. Its pages draw ten frames a second: without a GPU, sixty would starve the server of CPU.
 * Errors that they leave uncaught are added to `errors`. With `hasClock`, a test can stop and advance their time.
 */
export async function openProfile(browser, errors, { hasClock, ...options } = {}) {
  const context = await browser.newContext({ viewport: { width: 720, height: 560 }, ...options });
  context.setDefaultTimeout(60_000);
  context.on('weberror', (event) => errors.push(event.error()));
  // Before the slow frames, since the clock brings a `requestAnimationFrame` of its own.
  if (hasClock) await context.clock.install();
  await context.addInitScript(() => {
    window.requestAnimationFrame = (draw) => setTimeout(() => draw(performance.now()), 100);
  });
  return context;
}
