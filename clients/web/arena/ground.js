// The floor, the pits and the walls. They are painted once, so they can afford what a frame cannot.
// A wall stays within its tiles, so that what looks like cover is cover.
import { NIGHT } from './colours.js';
import { box, circle, glow, line } from './pen.js';

/** @import { Point } from './fields.js' */
/** @import { Pen } from './pen.js' */
/** @import { Walls } from './sdk/index.js' */

/** @typedef {{ width: number, depth: number }} Size */
/** @typedef {(x: number, z: number) => boolean} TileTest */

const PLATE_COLOURS = ['#1a2233', '#1c2537', '#182030', '#1b2334'];
/** Floor plates are this many metres across. */
const PLATE_SIZE = 2;
/** How much of a wall's tile shows its south face. */
const FACE_DEPTH = 0.28;

/** @param {Pen} pen @param {Walls} walls @param {Size} size */
export function paintGround(pen, walls, size) {
  /** @type {TileTest} */
  const isWall = (x, z) => !walls.isTransparent(x, z);
  /** @type {TileTest} */
  const isPit = (x, z) => walls.isTransparent(x, z) && !walls.isWalkable(x, z);

  pen.save();
  pen.beginPath();
  pen.rect(0, 0, size.width, size.depth);
  pen.clip();
  paintFloor(pen, size);
  paintPits(pen, tilesWhere(isPit, size), isPit);
  paintWalls(pen, tilesWhere(isWall, size), isWall);
  fadeBorder(pen, size);
  pen.restore();
}

/** Lets the outer wall sink into the page's background. @param {Pen} pen @param {Size} size */
function fadeBorder(pen, { width, depth }) {
  pen.strokeStyle = `${NIGHT}30`;
  for (let reach = 0.9; reach > 0; reach -= 0.05) {
    pen.lineWidth = 2 * reach;
    pen.strokeRect(0, 0, width, depth);
  }
}

/** @param {TileTest} test @param {Size} size */
function tilesWhere(test, { width, depth }) {
  const tiles = [];
  for (let z = 0; z < depth; z++) {
    for (let x = 0; x < width; x++) {
      if (test(x, z)) tiles.push({ x, z });
    }
  }
  return tiles;
}

/** One path for many tiles, which leaves no seams between them. @param {Point[]} tiles */
function shapeOf(tiles) {
  const shape = new Path2D();
  for (const { x, z } of tiles) shape.rect(x, z, 1, 1);
  return shape;
}

/** The sides of tiles that border on something else. @param {Point[]} tiles @param {TileTest} isSame */
function outlineOf(tiles, isSame) {
  const outline = new Path2D();
  /** @type {(fromX: number, fromZ: number, toX: number, toZ: number) => void} */
  const addSide = (fromX, fromZ, toX, toZ) => {
    outline.moveTo(fromX, fromZ);
    outline.lineTo(toX, toZ);
  };
  for (const { x, z } of tiles) {
    if (!isSame(x, z - 1)) addSide(x, z, x + 1, z);
    if (!isSame(x, z + 1)) addSide(x, z + 1, x + 1, z + 1);
    if (!isSame(x - 1, z)) addSide(x, z, x, z + 1);
    if (!isSame(x + 1, z)) addSide(x + 1, z, x + 1, z + 1);
  }
  return outline;
}

/** @param {Pen} pen @param {Size} size */
function paintFloor(pen, { width, depth }) {
  box(pen, 0, 0, width, depth, '#131a28');
  for (let z = 0; z < depth; z += PLATE_SIZE) {
    for (let x = 0; x < width; x += PLATE_SIZE) {
      // Scatters the shades, and gives the same floor after a resize.
      const shade = Math.floor(Math.abs(Math.sin(x * 12.99 + z * 78.23)) * 1000) % PLATE_COLOURS.length;
      box(pen, x + 0.03, z + 0.03, PLATE_SIZE - 0.06, PLATE_SIZE - 0.06, PLATE_COLOURS[shade]);
      box(pen, x - 0.12, z - 0.02, 0.24, 0.04, '#33415c');
      box(pen, x - 0.02, z - 0.12, 0.04, 0.24, '#33415c');
    }
  }

  const centre = { x: width / 2, z: depth / 2 };
  glow(pen, centre, 0.62 * width, '#14213a');
  circle(pen, centre, 3.4, 0.12, '#8fb4ff20');
  circle(pen, centre, 3.05, 0.04, '#8fb4ff20');
  line(pen, { x: centre.x, z: 0 }, { x: centre.x, z: centre.z - 3.4 }, 0.12, '#8fb4ff14');
  line(pen, { x: centre.x, z: depth }, { x: centre.x, z: centre.z + 3.4 }, 0.12, '#8fb4ff14');
}

/** @param {Pen} pen @param {Point[]} tiles @param {TileTest} isPit */
function paintPits(pen, tiles, isPit) {
  pen.fillStyle = '#04060b';
  pen.fill(shapeOf(tiles));
  for (const { x, z } of tiles) {
    if (isPit(x, z - 1)) continue;
    const side = pen.createLinearGradient(0, z, 0, z + 0.6);
    side.addColorStop(0, '#222b3e');
    side.addColorStop(1, '#04060b');
    pen.fillStyle = side;
    pen.fillRect(x, z, 1, 0.6);
  }

  const rim = outlineOf(tiles, isPit);
  pen.lineWidth = 0.1;
  pen.strokeStyle = '#0b0e16';
  pen.stroke(rim);
  pen.setLineDash([0.25, 0.25]);
  pen.strokeStyle = '#c8952f';
  pen.stroke(rim);
  pen.setLineDash([]);
}

/** @param {Pen} pen @param {Point[]} tiles @param {TileTest} isWall */
function paintWalls(pen, tiles, isWall) {
  const shape = shapeOf(tiles);
  // Shadows are measured in the canvas's own pixels.
  const pixelsPerMetre = pen.getTransform().a;
  pen.save();
  pen.shadowColor = '#000000b0';
  pen.shadowBlur = 0.5 * pixelsPerMetre;
  pen.shadowOffsetX = 0.15 * pixelsPerMetre;
  pen.shadowOffsetY = 0.25 * pixelsPerMetre;
  pen.fillStyle = '#3c4a68';
  pen.fill(shape);
  pen.restore();

  pen.save();
  pen.clip(shape);
  pen.lineWidth = 0.12;
  pen.strokeStyle = '#6478a3';
  pen.stroke(outlineOf(tiles, isWall));
  pen.restore();

  for (const { x, z } of tiles) {
    box(pen, x + 0.2, z + 0.18, 0.6, 0.34, '#35425e');
    box(pen, x + 0.2, z + 0.18, 0.6, 0.05, '#2b3650');
    if (isWall(x, z + 1)) continue;

    const edge = z + 1 - FACE_DEPTH;
    box(pen, x - 0.01, edge, 1.02, FACE_DEPTH, '#232c42');
    box(pen, x - 0.01, edge - 0.05, 1.02, 0.05, '#7c92c2');
    box(pen, x + 0.3, edge + 0.11, 0.4, 0.06, '#6fd0ff');
    glow(pen, { x: x + 0.5, z: z + 1 }, 0.8, '#0f2a42');
  }
}
