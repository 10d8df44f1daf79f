// Entities that stay where they are.
import { hash } from './noise.js';
import { INK, TURN } from './pen.js';

/** @import { Pen } from './pen.js' */

const HEAP = [
  [0, 0],
  [-7, 1.5],
  [7, 2],
  [0, 4],
  [-3, -3],
  [4, -2.5],
];
const ARCH = 'M-21 0V-38A21 24 0 0 1 21-38V0Z';

/** @param {Pen} pen @param {number} time @param {number} gold */
export function drawLoot(pen, time, gold) {
  pen.glow(0, -5, 28, '#ffd23c', 0.5 + Math.sin(time * 3) * 0.1);
  for (const [x, y] of HEAP.slice(0, 2 + Math.floor(Math.log2(gold + 1)))) {
    pen.oval(x, y, 5, 3, '#d8921c', '#7a4a12');
    pen.oval(x, y - 1, 4.8, 2.4, '#ffd94f');
  }
  const width = Math.abs(Math.cos(time * 3.2));
  const y = Math.sin(time * 2.6) * 1.6 - 15;
  pen.oval(0, y, 1.2 + width * 5, 6.2, '#ffc933', '#7a4a12');
  pen.ring(0, y, 0.2 + width * 3, 3.8, '#fff3b0', 1.1);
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
    for (const x of [-25, 25]) for (const y of [-7, -21, -35]) pen.sparkle(x, y, 4, colour);
  });
  pen.shape('M0-76L7-66L0-57L-7-66Z', colour, INK);
  pen.shape('M0-76V-66H-7Z', '#ffffffb3');
  for (let index = 0; index < 6; index++) {
    const life = (time * 0.35 + index / 6) % 1;
    pen.sparkle(Math.sin(index * 2.1 + time) * 34, 4 - life * 70, Math.sin(life * Math.PI) * 3.4, '#ffffff');
  }
}
