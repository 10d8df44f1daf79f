import { drawBorders } from './borders.js';
import { eachTile } from './contour.js';
import { INK, Pen } from './pen.js';
import { LIQUID, ROAD, ROCK, TREE, WALL } from './terrain.js';
import { themeOf } from './themes.js';

/** @import { Camera } from './camera.js' */
/** @import { Scene } from './scene.js' */
/** @import { Terrain } from './terrain.js' */

const TILE = 8;
const DOTS = new Map([
  ['Hero', '#ffffff'],
  ['Monster', '#ff5d52'],
  ['Loot', '#ffd94f'],
]);

/** The whole zone from above, with what is in view on it. */
export class Minimap {
  #pen;
  /** @type {{ terrain: Terrain, image: HTMLCanvasElement } | undefined} */
  #map;

  /** @param {HTMLCanvasElement} canvas */
  constructor(canvas) {
    this.#pen = new Pen(canvas);
  }

  /** @param {Scene} scene @param {Camera} camera */
  draw(scene, camera) {
    const { terrain, actors, hero } = scene;
    if (!terrain || !hero) return;
    const pen = this.#pen;
    if (this.#map?.terrain !== terrain) {
      this.#map = { terrain, image: paintMap(terrain) };
      pen.canvas.width = this.#map.image.width;
      pen.canvas.height = this.#map.image.height;
    }
    pen.ctx.drawImage(this.#map.image, 0, 0);
    const whole = { left: 0, top: 0, right: terrain.width, bottom: terrain.height };
    drawBorders(pen.ctx, scene, whole, TILE, terrain.width / 2.4);
    const zoom = TILE / camera.scale;
    pen.ctx.strokeStyle = '#ffffff99';
    pen.ctx.lineWidth = 2;
    pen.ctx.strokeRect(camera.left * zoom, camera.top * zoom, camera.width * zoom, camera.height * zoom);
    for (const actor of actors.values()) {
      const x = actor.x * TILE;
      const y = actor.z * TILE;
      const dot = DOTS.get(actor.kind);
      if (dot) pen.oval(x, y, 4.5, 4.5, dot, INK);
      else pen.polygon([x, y - 12, x + 10, y, x, y + 12, x - 10, y], themeOf(actor.text('Gateway', 'to')).accent, INK);
    }
    pen.oval(hero.x * TILE, hero.z * TILE, 11, 11, INK);
    pen.oval(hero.x * TILE, hero.z * TILE, 7.5, 7.5, '#ffe27a');
  }
}

/** @param {Terrain} terrain */
function paintMap(terrain) {
  const { theme, width, height } = terrain;
  const colours = new Map([
    [ROAD, theme.road[1]],
    [LIQUID, theme.pool[3]],
    [WALL, theme.stone[0]],
    [ROCK, theme.stone[1]],
    [TREE, theme.leaves[0][1]],
  ]);
  const pen = Pen.offscreen(width * TILE, height * TILE);
  eachTile({ left: 0, top: 0, right: width, bottom: height }, (column, row) => {
    pen.box(column * TILE, row * TILE, TILE, TILE, colours.get(terrain.tile(column, row)) ?? theme.ground[1]);
  });
  return pen.canvas;
}
