// Entities that stay where they are.
import { drawItem } from './gear.js';
import { hash } from './noise.js';
import { INK, TURN } from './pen.js';

/** @import { Gear } from './items.js' */
/** @import { Pen } from './pen.js' */

const HEAP = [
  [0, 0],
  [-7, 1.5],
  [7, 2],
  [0, 4],
  [-3, -3],
  [4, -2.5],
];
const MOSS = [
  [-24, -45],
  [-18, -49],
  [-23, 0],
  [22, -38],
];
const ARCH = 'M-21 0V-38A21 24 0 0 1 21-38V0Z';
const DOORWAY = 'M-15 4V-24A15 15 0 0 1 15-24V4Z';

/** @param {Pen} pen @param {number} time @param {number} gold @param {Gear | undefined} find */
export function drawLoot(pen, time, gold, find) {
  // A hero with a full bag takes the gold and leaves the item.
  const coins = gold > 0 ? 2 + Math.floor(Math.log2(gold + 1)) : 0;
  pen.glow(0, -5, 28, gold > 0 ? '#ffd23c' : '#bfe6ff', 0.5 + Math.sin(time * 3) * 0.1);
  for (const [x, y] of HEAP.slice(0, coins)) {
    pen.oval(x, y, 5, 3, '#d8921c', '#7a4a12');
    pen.oval(x, y - 1, 4.8, 2.4, '#ffd94f');
  }
  const width = Math.abs(Math.cos(time * 3.2));
  const y = Math.sin(time * 2.6) * 1.6 - 15;
  if (find) {
    pen.at(0, y - 2, 0, () => {
      pen.ctx.scale(0.8, 0.8);
      drawItem(pen, find);
    });
  } else {
    pen.oval(0, y, 1.2 + width * 5, 6.2, '#ffc933', '#7a4a12');
    pen.ring(0, y, 0.2 + width * 3, 3.8, '#fff3b0', 1.1);
  }
  for (let index = 0; index < 3; index++) {
    const life = time * 0.9 + index / 3;
    const round = Math.floor(life);
    pen.sparkle(
      hash(round, index) * 28 - 14,
      hash(round, index, 1) * -24,
      Math.sin((life - round) * Math.PI) * 4.5,
      '#fffbe0',
    );
  }
}

/** @param {Pen} pen @param {number} time @param {string} colour As #rrggbb. */
export function drawPortal(pen, time, colour) {
  pen.oval(0, 4, 36, 14, '#565268', INK);
  pen.oval(0, 1, 36, 13, '#8b879c');
  pen.ring(0, 1, 29, 9.5, colour, 1.5);
  pen.glow(0, -26, 84, colour, 0.55 + Math.sin(time * 2) * 0.1);
  pen.shape(ARCH, '#1b1440');
  pen.inside(ARCH, () => {
    pen.glow(0, -29, 52, colour);
    for (let arm = 0; arm < 7; arm++) {
      const size = 1 - ((time * 0.3 + arm / 7) % 1);
      const from = time * 2.2 + arm * 2.4;
      pen.faded(Math.sin(size * Math.PI), () =>
        pen.ring(0, -29, size * 25, size * 34, arm % 2 ? '#ffffff' : colour, 1 + size * 2, from, from + TURN * 0.45),
      );
    }
    pen.glow(0, -29, 17, '#ffffff');
  });
  const frame = 'M-25-2V-38A25 28 0 0 1 25-38V-2';
  pen.line(frame, INK, 12);
  pen.line(frame, '#7b778f', 9.5);
  pen.at(-1.2, -1.2, 0, () => pen.line(frame, '#aaa6ba', 5));
  pen.line('M-30-14h10M-30-28h10M-29-43l9 2M-22-58l7 6M30-14h-10M30-28h-10M29-43l-9 2M22-58l-7 6', '#4a465e', 1.2);
  pen.faded(0.7 + Math.sin(time * 3) * 0.3, () => {
    for (const x of [-25, 25]) {
      for (const y of [-7, -21, -35]) pen.sparkle(x, y, 4, colour);
    }
  });
  pen.shape('M0-76L7-66L0-57L-7-66Z', colour, INK);
  pen.shape('M0-76V-66H-7Z', '#ffffffb3');
  for (let index = 0; index < 6; index++) {
    const life = (time * 0.35 + index / 6) % 1;
    pen.sparkle(Math.sin(index * 2.1 + time) * 34, 4 - life * 70, Math.sin(life * Math.PI) * 3.4, '#ffffff');
  }
}

/**
 * A tomb's porch, with steps that go down into the dark.
 * @param {Pen} pen
 * @param {number} time
 * @param {string} colour As #rrggbb.
 */
export function drawStairs(pen, time, colour) {
  pen.shape('M-34-4H34L36 9H-36Z', '#6a667e', INK);
  pen.shape('M-27 2V-44H27V2Z', '#7b778f', INK);
  pen.line('M-27-9h12M-27-20h12M-27-31h13M27-9h-12M27-20h-12M27-31h-13M-21-9v-11M21-20v-11', '#565268', 1.1);
  pen.shape('M-33-42L0-64L33-42Z', '#aaa6ba', INK);
  pen.shape('M-22-45L0-59.5L22-45Z', '#565268');
  pen.oval(0, -51.5, 4.2, 3.8, '#efe9d8');
  pen.box(-2.4, -49, 4.8, 3, '#efe9d8', 1);
  for (const x of [-1.7, 1.7]) pen.oval(x, -51.3, 1.1, 1.3, INK);
  for (const [x, y] of MOSS) pen.oval(x, y, 4.4, 2.4, '#6d9f4f');
  pen.shape(DOORWAY, '#0b0914', '#c3bfd0');
  pen.inside(DOORWAY, () => {
    pen.glow(0, -22, 22, colour, 0.5 + Math.sin(time * 1.6) * 0.15);
    for (let step = 0; step < 5; step++) {
      const half = 15 - step * 2;
      const y = step ** 2 * 0.25 - step * 5.4 - 0.5;
      pen.faded(1 - step * 0.2, () => pen.box(-half, y, half * 2, 4.2 - step * 0.5, '#aaa6ba'));
    }
  });
  for (const x of [-32, 32]) {
    pen.limb([x, 5, x, -14], '#4a465e', 3, INK);
    pen.glow(x, -22, 22, colour, 0.6 + Math.sin(time * 7 + x) * 0.15);
    pen.at(x, -17, Math.sin(time * 6 + x) * 0.14, () => {
      pen.shape('M0 0Q-7-4 0-14Q7-4 0 0', colour);
      pen.shape('M0 0Q-3-2.5 0-7Q3-2.5 0 0', '#ffffff');
    });
    pen.polygon([x - 5, -18, x + 5, -18, x + 2.5, -13, x - 2.5, -13], '#8b879c', INK);
  }
}
