import { Camera } from './camera.js';
import { DANGER, NIGHT } from './colours.js';
import { element } from './dom.js';
import { drawFighter, drawLabel, drawOwnMark, drawRocket } from './figures.js';
import { ahead, castRay } from './geometry.js';
import { paintGround } from './ground.js';
import { box, disc, line, penOf } from './pen.js';

/** @import { Actor } from './actor.js' */
/** @import { Scene } from './scene.js' */

/** More pixels than this cost more than they show. */
const PIXEL_RATIO_MAX = 2;
const RECOIL_MS = 140;
const HURT_FLASH_MS = 160;
const HURT_FRAME_MS = 350;
const DEPLOY_MS = 200;

/** Goes from 1 to 0 after an event. @param {number} nowMs @param {number} atMs @param {number} lengthMs */
const fading = (nowMs, atMs, lengthMs) => Math.min(Math.max(1 - (nowMs - atMs) / lengthMs, 0), 1);

/** Draws a scene. Each frame is one copy of the ground and a few small shapes, so it needs no GPU. */
export class Renderer {
  canvas = element('field', HTMLCanvasElement);
  camera = new Camera();
  #pen = penOf(this.canvas, { alpha: false });
  #ground = document.createElement('canvas');
  /** What the ground was painted for. */
  #groundKey = '';
  /** The canvas's size in CSS pixels. Asking for it in each frame would force a layout. */
  #view = { width: 0, height: 0 };

  constructor() {
    const observer = new ResizeObserver(([{ contentRect }]) => {
      this.#view = { width: contentRect.width, height: contentRect.height };
    });
    observer.observe(this.canvas);
  }

  /** @param {Scene | undefined} scene @param {number} nowMs */
  draw(scene, nowMs) {
    if (this.#view.width < 1 || this.#view.height < 1) return;

    const pen = this.#pen;
    const pixelRatio = Math.min(devicePixelRatio, PIXEL_RATIO_MAX);
    if (scene) this.#prepareGround(scene, pixelRatio);
    pen.resetTransform();
    pen.drawImage(this.#ground, 0, 0);
    if (!scene) return;

    this.camera.apply(pen, pixelRatio);
    const { own } = scene;
    const living = [...scene.actors.values()].filter((actor) => actor.isAlive);
    if (own?.isAlive) this.#drawAim(scene, own);
    for (const actor of living) this.#drawActor(actor, scene.tuning.radius, nowMs);
    for (const rocket of scene.rockets) drawRocket(pen, rocket);
    scene.effects.draw(pen, nowMs);
    for (const actor of living) drawLabel(pen, actor, actor.hp / scene.tuning.hpMax, this.camera.scale);
    if (own) this.#drawHurtFrame(scene, fading(nowMs, own.hurtAtMs, HURT_FRAME_MS));
  }

  /** @param {Scene} scene @param {number} pixelRatio */
  #prepareGround(scene, pixelRatio) {
    const width = Math.ceil(this.#view.width * pixelRatio);
    const height = Math.ceil(this.#view.height * pixelRatio);
    const key = `${scene.stage.id} ${width} ${height} ${pixelRatio}`;
    if (key === this.#groundKey) return;
    this.#groundKey = key;

    for (const canvas of [this.canvas, this.#ground]) {
      canvas.width = width;
      canvas.height = height;
    }
    const pen = penOf(this.#ground, { alpha: false });
    box(pen, 0, 0, width, height, NIGHT);
    this.camera.fit(this.#view, scene.size);
    this.camera.apply(pen, pixelRatio);
    paintGround(pen, scene.walls, scene.size);
  }

  /** A faint line to the first wall, which tells walls from pits. @param {Scene} scene @param {Actor} own */
  #drawAim({ tuning, walls }, own) {
    const { to } = castRay(own, own.facing, tuning.range, walls, []);
    line(this.#pen, ahead(own, own.facing, tuning.radius), to, 0.04, `${own.colour}30`);
    drawOwnMark(this.#pen, own, tuning.radius);
  }

  /** @param {Actor} actor @param {number} fullRadius @param {number} nowMs */
  #drawActor(actor, fullRadius, nowMs) {
    const pen = this.#pen;
    const radius = fullRadius * (1 - 0.6 * fading(nowMs, actor.deployedAtMs, DEPLOY_MS));
    drawFighter(pen, actor, { radius, colour: actor.colour, recoil: fading(nowMs, actor.firedAtMs, RECOIL_MS) });

    const flash = fading(nowMs, actor.hurtAtMs, HURT_FLASH_MS);
    if (flash === 0) return;
    pen.globalAlpha = flash;
    disc(pen, actor, radius, '#fff');
    pen.globalAlpha = 1;
  }

  /** Reddens the arena's outer wall when the player is hit. @param {Scene} scene @param {number} strength */
  #drawHurtFrame({ size }, strength) {
    if (strength === 0) return;

    const pen = this.#pen;
    pen.globalAlpha = 0.5 * strength;
    pen.strokeStyle = DANGER;
    pen.lineWidth = 1;
    pen.strokeRect(0.5, 0.5, size.width - 1, size.depth - 1);
    pen.globalAlpha = 1;
  }
}
