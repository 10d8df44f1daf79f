import { livery } from './colours.js';
import { element } from './dom.js';
import { drawFigure } from './figures.js';
import { hash, noise } from './noise.js';
import { Pen, contextOf } from './pen.js';
import { paintTerrain } from './terrain.js';

const RANKS = ['Knight', 'Soldier', 'Soldier', 'Archer'];

/** The lobby's scenery. The real map only comes with a match, so this one is made up. */
export function paintBackdrop() {
  const rows = Array.from({ length: 20 }, (_, z) => Array.from({ length: 32 }, (_, x) => tileAt(x, z)).join(''));
  const canvas = Object.assign(element('backdrop', HTMLCanvasElement), { width: 1600, height: 1000 });
  paintTerrain(canvas, rows);
  const context = contextOf(canvas);
  context.fillStyle = '#0b1424b8';
  context.fillRect(0, 0, rows[0].length, rows.length);

  const parade = element('parade', HTMLCanvasElement);
  const pen = new Pen(contextOf(parade));
  pen.context.setTransform(92, 0, 0, 92, parade.width / 2, parade.height - 4);
  for (const [side, heading] of [1, -1].entries()) {
    for (const [rank, name] of RANKS.entries()) {
      const pose = { livery: livery(side), heading, stride: 0, swing: 0 };
      pen.at(-heading * (1.3 + rank * 1.3 + Math.sign(rank) * 0.3), 0, () => drawFigure(pen, name, pose));
    }
  }
}

/** @param {number} x @param {number} z */
function tileAt(x, z) {
  if (Math.hypot(x - 3, (z - 17) * 1.4) < 3.6) return '~';
  if (noise(x / 2.5, z / 2.5) + Math.abs(x - 15.5) / 26 > 1.02 && Math.abs(z - 9.5) > 2.5) return 'T';
  return hash(x, z + 5) < 0.015 ? '#' : '.';
}
