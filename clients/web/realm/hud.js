import { element, setText } from './dom.js';
import { drawHero } from './heroes.js';
import { Minimap } from './minimap.js';
import { Pen } from './pen.js';

/** @import { Camera } from './camera.js' */
/** @import { Scene } from './scene.js' */
/** @import { Terrain } from './terrain.js' */

const REFRESH_MS = 100;

/** The panels over the world. */
export class Hud {
  #root = element('hud', HTMLElement);
  #minimap = new Minimap(element('minimap', HTMLCanvasElement));
  #portrait = new Pen(element('portrait', HTMLCanvasElement));
  #refreshedMs = -Infinity;
  /** @type {number | undefined} */
  #hue;
  /** @type {Terrain | undefined} */
  #terrain;

  /** @param {Scene} scene @param {Camera} camera @param {number | undefined} roundTripMs @param {number} nowMs */
  update(scene, camera, roundTripMs, nowMs) {
    const { hero, terrain } = scene;
    if (!hero || !terrain || nowMs - this.#refreshedMs < REFRESH_MS) return;
    this.#refreshedMs = nowMs;
    this.#root.hidden = false;
    const heroes = [...scene.actors.values()].filter(({ kind }) => kind === 'Hero').length;
    setText('name', hero.text('Look', 'name'));
    setText('health', `${hero.number('Vitals', 'hp')} / ${hero.number('Vitals', 'hp_max')}`);
    setText('gold', hero.number('Purse', 'gold').toLocaleString('en'));
    setText('zone', terrain.title);
    setText('crowd', `${heroes} ${heroes === 1 ? 'hero' : 'heroes'} in view`);
    setText('latency', roundTripMs === undefined ? '' : `${Math.ceil(roundTripMs)} ms`);
    element('health-fill', HTMLElement).style.scale = `${hero.health} 1`;
    this.#minimap.draw(scene, camera);
    this.#showPortrait(hero.number('Look', 'hue'));
    this.#showArrival(terrain);
  }

  hide() {
    this.#root.hidden = true;
  }

  /** @param {string} text */
  notify(text) {
    setText('notice', text);
    flash('notice', 3200);
  }

  /** @param {number} hue */
  #showPortrait(hue) {
    if (hue === this.#hue) return;
    this.#hue = hue;
    const { canvas, ctx } = this.#portrait;
    ctx.reset();
    ctx.setTransform(3, 0, 0, 3, canvas.width / 2, canvas.height + 38);
    drawHero(this.#portrait, { time: 1, step: 0, swing: 1, away: false }, hue);
  }

  /** @param {Terrain} terrain */
  #showArrival(terrain) {
    if (terrain === this.#terrain) return;
    this.#terrain = terrain;
    document.body.style.setProperty('--haze', terrain.theme.haze);
    setText('arrival', terrain.title);
    flash('arrival', 2800);
  }
}

/** @param {string} id @param {number} duration */
function flash(id, duration) {
  const target = element(id, HTMLElement);
  for (const animation of target.getAnimations()) animation.cancel();
  target.animate({ opacity: [0, 1, 1, 0], offset: [0, 0.06, 0.75, 1] }, duration);
}
