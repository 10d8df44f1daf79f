import { boundsOf } from './boxes.js';

/** @import { Box } from './boxes.js' */
/** @import { Point } from './fields.js' */

/** @typedef {'ground' | 'deck' | 'step' | 'pillar' | 'hedge'} Role A deck is a floor with room to walk under it. */
/** @typedef {{ role: Role, box: Box }} Block */

/** @type {Record<string, Role | undefined>} By an object's name, up to its dot. Any other object is a deck. */
const ROLES = { Ground: 'ground', Step: 'step', Pillar: 'pillar', Hedge: 'hedge' };

/**
 * Reads each object of an OBJ file as the box round its vertices.
 * @param {string} obj
 * @returns {Block[]}
 */
export function parseLevel(obj) {
  /** @type {{ name: string, vertices: Point[] }[]} */
  const objects = [];
  for (const line of obj.split('\n')) {
    const [keyword, ...words] = line.trim().split(/\s+/);
    if (keyword === 'o') {
      objects.push({ name: words[0].split('.')[0], vertices: [] });
    } else if (keyword === 'v') {
      const [x, y, z] = words.map(Number);
      objects.at(-1)?.vertices.push({ x, y, z });
    }
  }
  return objects.map(({ name, vertices }) => ({ role: ROLES[name] ?? 'deck', box: boundsOf(vertices) }));
}

/** @param {Block} block */
export const isFloor = ({ role }) => role === 'ground' || role === 'deck' || role === 'step';
