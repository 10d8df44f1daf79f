// Ways to press a button: the hasty ones, which must count as one press, and the deliberate ones.
import { until } from './until.js';

/** Longer than a double click takes. */
const PAUSE_MS = 600;

export const GESTURE_OPTIONS = { hasClock: true, hasTouch: true };

async function middleOf(button) {
  const { x, y, width, height } = await button.boundingBox();
  return [x + width / 2, y + height / 2];
}

async function click(page, button, clickCount) {
  await page.mouse.click(...(await middleOf(button)), { clickCount });
}

async function strike(page, button, ...keys) {
  await button.focus();
  for (const key of keys) await page.keyboard.press(key);
}

/** Presses twice at one place, whatever is there by then. The browser counts each as a single click. */
async function twice(button, press) {
  const middle = await middleOf(button);
  await press(...middle);
  await press(...middle);
}

async function hold(page, button, key) {
  await button.focus();
  await page.keyboard.down(key);
  // A keyboard may wait this long before it repeats.
  await page.clock.runFor(PAUSE_MS);
  await page.keyboard.down(key);
  await page.keyboard.down(key);
  await page.keyboard.up(key);
}

async function clickSlowly(page, button) {
  await page.mouse.move(...(await middleOf(button)));
  for (const clickCount of [1, 2]) {
    await page.mouse.down({ clickCount });
    await page.mouse.up({ clickCount });
    await page.clock.runFor(PAUSE_MS);
  }
}

/** For `perform`, in a profile with `GESTURE_OPTIONS`. */
export const HASTY = {
  'a double click': (page, button) => click(page, button, 2),
  'a triple click': (page, button) => click(page, button, 3),
  'a slow double click': clickSlowly,
  'a double tap': (page, button) => twice(button, (x, y) => page.touchscreen.tap(x, y)),
  'Enter twice': (page, button) => strike(page, button, 'Enter', 'Enter'),
  'Space twice': (page, button) => strike(page, button, 'Space', 'Space'),
  'a held Enter': (page, button) => hold(page, button, 'Enter'),
  'a held Space': (page, button) => hold(page, button, 'Space'),
};

/** Two clicks that the browser does not take for a double click, as when the mouse slips between them. */
export const twoQuickClicks = (page, button) => twice(button, (x, y) => page.mouse.click(x, y));

export const SINGLE = {
  'a click': (page, button) => click(page, button, 1),
  'a tap': async (page, button) => page.touchscreen.tap(...(await middleOf(button))),
  Enter: (page, button) => strike(page, button, 'Enter'),
  Space: (page, button) => strike(page, button, 'Space'),
};

/** Runs `body` while the page's time stands still, so that a busy machine cannot make a hasty gesture a slow one. */
async function withClockStopped(page, body) {
  // The clock stops only at a time to come, and runs on while it is being asked.
  await page.clock.pauseAt((await page.evaluate(() => Date.now())) + 2000);
  try {
    await body();
  } finally {
    await page.clock.resume();
  }
}

/** Presses Enter on a button once it is enabled. */
export async function pressByKey(button) {
  await until(`${button} to be enabled`, () => button.isEnabled());
  // Stands for the Tab that brings a person here. With no other key between them, two Enters are one gesture.
  await button.press('Shift');
  await button.press('Enter');
}

/** Makes a gesture, and then pauses for long enough that the next one is deliberate. */
export async function perform(gesture, page, button) {
  await button.waitFor();
  await withClockStopped(page, async () => {
    await gesture(page, button);
    await page.clock.runFor(PAUSE_MS);
  });
}
