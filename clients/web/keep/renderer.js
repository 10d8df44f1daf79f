import { column, shifted } from './boxes.js';
import { Camera } from './camera.js';
import { element } from './dom.js';
import { GOLD, UNIT_HEIGHT, drawBuilding, drawShadow, drawUnit } from './figures.js';
import { Ground } from './ground.js';
import { drawCursor, drawGoal, drawOutline } from './markers.js';
import { backToFront, hides } from './occlusion.js';
import { isOnDeck } from './picking.js';
import { drawBlock, drawJump, gateSprites, ladderSprite } from './scenery.js';

/** @import { Controls } from './controls.js' */
/** @import { Point } from './fields.js' */
/** @import { Sprite } from './occlusion.js' */
/** @import { Pen } from './pen.js' */
/** @import { Scene, Unit } from './scene.js' */

const SILHOUETTE_OPACITY = 0.38;
const LOOKED_THROUGH_OPACITY = 0.2;
const LABEL_PIXELS_MAX = 140;

export class Renderer {
  canvas = element('yard', HTMLCanvasElement);
  camera = new Camera();
  #pen = /** @type {Pen} */ (this.canvas.getContext('2d'));
  /** @type {WeakMap<Scene, Ground>} */
  #grounds = new WeakMap();

  /** @param {Scene} scene @param {Controls} controls @param {number} nowMs */
  draw(scene, controls, nowMs) {
    const pen = this.#pen;
    const ground = this.#grounds.get(scene) ?? new Ground(scene.blocks);
    this.#grounds.set(scene, ground);

    this.camera.aim(this.#clear(), ground.box, scene.own?.at);
    this.camera.apply(pen, devicePixelRatio);
    ground.draw(pen);
    for (const sprite of backToFront(this.#sprites(scene, controls.looksUnder))) sprite.draw();
    drawJump(pen, scene.jump);
    this.#drawSilhouettes(scene);

    const chest = controls.openChest(scene);
    if (chest) drawOutline(pen, chest.box, GOLD);
    drawGoal(pen, scene, nowMs);
    drawCursor(pen, scene, controls);
    this.#drawLabels(scene);
  }

  /** @returns The canvas's size in CSS pixels. */
  #clear() {
    const { canvas } = this;
    const view = { width: canvas.clientWidth, height: canvas.clientHeight };
    const width = Math.round(view.width * devicePixelRatio);
    const height = Math.round(view.height * devicePixelRatio);
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });

    this.#pen.resetTransform();
    this.#pen.clearRect(0, 0, width, height);
    this.#pen.lineCap = 'round';
    this.#pen.lineJoin = 'round';
    return view;
  }

  /** @param {Scene} scene @param {boolean} looksUnder @returns {Sprite[]} */
  #sprites(scene, looksUnder) {
    const pen = this.#pen;
    const sprites = [ladderSprite(pen, scene.ladder), ...gateSprites(pen, scene.gatePosts, scene.isGateShut)];

    for (const block of scene.blocks) {
      if (block.role === 'ground') continue;
      const opacity = looksUnder && block.role === 'deck' ? LOOKED_THROUGH_OPACITY : 1;
      sprites.push({ box: block.box, draw: () => withOpacity(pen, opacity, () => drawBlock(pen, block)) });
    }
    for (const { design, box } of scene.buildings) {
      const opacity = looksUnder && isOnDeck(scene, box) ? LOOKED_THROUGH_OPACITY : 1;
      // The mesh's height is a little off the level's, so a building may be sunk into its floor.
      const core = { min: shifted(box.min, 0, 0.4, 0), max: box.max };
      sprites.push({ box, core, draw: () => withOpacity(pen, opacity, () => drawBuilding(pen, design, box)) });
    }
    for (const unit of scene.units.values()) sprites.push(unitSprite(pen, unit));
    return sprites;
  }

  /**
   * Draws things again, faintly and over all else. That changes nothing where they are in plain view.
   * @param {Scene} scene
   */
  #drawSilhouettes(scene) {
    const pen = this.#pen;
    const decks = scene.blocks.filter(({ role }) => role === 'deck');
    const covered = scene.buildings.filter(
      ({ box }) => !isOnDeck(scene, box) && decks.some((deck) => hides(deck.box, box)),
    );
    const sprites = covered.map(({ design, box }) => ({ box, draw: () => drawBuilding(pen, design, box) }));

    withOpacity(pen, SILHOUETTE_OPACITY, () => {
      for (const sprite of backToFront(sprites)) sprite.draw();
      for (const unit of scene.units.values()) drawUnit(pen, unit);
    });
  }

  /** @param {Scene} scene */
  #drawLabels(scene) {
    const pen = this.#pen;
    pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    pen.font = '600 12px system-ui, sans-serif';
    pen.textAlign = 'center';
    pen.lineWidth = 3;
    pen.strokeStyle = '#101920d0';

    for (const { design, box, wood } of scene.buildings) {
      if (design === 'Chest') this.#drawLabel(`${wood} wood`, shifted(box.max, -1, 0.5, -0.5), '#ffe3bd');
    }
    for (const { name, at, isOwn } of scene.units.values()) {
      if (name) this.#drawLabel(name, shifted(at, 0, UNIT_HEIGHT, 0), isOwn ? GOLD : '#fff');
    }
  }

  /** @param {string} text @param {Point} at @param {string} colour */
  #drawLabel(text, at, colour) {
    const { x, y } = this.camera.toPixel(at);
    this.#pen.fillStyle = colour;
    this.#pen.strokeText(text, x, y - 5, LABEL_PIXELS_MAX);
    this.#pen.fillText(text, x, y - 5, LABEL_PIXELS_MAX);
  }
}

/** @param {Pen} pen @param {Unit} unit @returns {Sprite} */
function unitSprite(pen, unit) {
  // A unit's feet cut into stairs, and its sides into whatever it brushes, so it is ordered by its spine.
  const core = column(shifted(unit.at, 0, 0.5, 0), 0, UNIT_HEIGHT - 0.5);
  function draw() {
    drawShadow(pen, unit);
    drawUnit(pen, unit);
  }
  return { box: column(unit.at, 0.35, UNIT_HEIGHT), core, draw };
}

/** @param {Pen} pen @param {number} opacity @param {() => void} draw */
function withOpacity(pen, opacity, draw) {
  pen.globalAlpha = opacity;
  draw();
  pen.globalAlpha = 1;
}
