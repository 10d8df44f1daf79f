import { element, flash, setText } from './dom.js';
import { AT_REST, drawHero } from './heroes.js';
import { Minimap } from './minimap.js';
import { Pen } from './pen.js';

/** @import { Actor } from './actor.js' */
/** @import { Camera } from './camera.js' */
/** @import { Scene } from './scene.js' */
/** @import { Terrain } from './terrain.js' */

const REFRESH_MS = 100;

/** The gauges over the world. */
export class Hud {
  #minimap = new Minimap(element('minimap', HTMLCanvasElement));
  #portrait = new Pen(element('portrait', HTMLCanvasElement));
  #refreshedMs = -Infinity;
  #portrayed = '';
  /** @type {Terrain | undefined} */
  #terrain;

  /** @param {Scene} scene @param {Camera} camera @param {number | undefined} roundTripMs @param {number} nowMs */
  update(scene, camera, roundTripMs, nowMs) {
    const { hero, terrain } = scene;
    if (!hero || !terrain || nowMs - this.#refreshedMs < REFRESH_MS) return;
    this.#refreshedMs = nowMs;
    const heroes = [...scene.actors.values()].filter(({ kind }) => kind === 'Hero').length;
    setText('name', hero.text('Look', 'name'));
    setText('health', `${hero.number('Vitals', 'hp')} / ${hero.number('Vitals', 'hp_max')}`);
    setText('gold', hero.number('Purse', 'gold').toLocaleString('en'));
    setText('zone', terrain.title);
    setText('crowd', `${heroes} ${heroes === 1 ? 'hero' : 'heroes'} in view`);
    setText('latency', roundTripMs === undefined ? '' : `${Math.ceil(roundTripMs)} ms`);
    element('health-fill', HTMLElement).style.scale = `${hero.health} 1`;
    this.#minimap.draw(scene, camera);
    this.#showPortrait(hero);
    this.#showDelve(scene);
    this.#showArrival(terrain);
  }

  /** @param {string} text */
  notify(text) {
    setText('notice', text);
    flash(element('notice', HTMLElement), 3200);
  }

  /** @param {Scene} scene */
  #showDelve({ zone }) {
    const remaining = zone?.get('Delve', 'remaining');
    const closesIn = zone?.get('Delve', 'closes_in');
    element('delve', HTMLElement).hidden = remaining === undefined;
    const left = `${remaining} ${remaining === 1 ? 'monster' : 'monsters'} left`;
    setText('delve', typeof closesIn === 'number' ? `Cleared! It closes in ${closesIn} s` : left);
  }

  /** @param {Actor} hero */
  #showPortrait(hero) {
    const hue = hero.number('Look', 'hue');
    const look = JSON.stringify([hue, hero.outfit]);
    if (look === this.#portrayed) return;
    this.#portrayed = look;
    const { canvas, ctx } = this.#portrait;
    ctx.reset();
    ctx.setTransform(3, 0, 0, 3, canvas.width / 2, canvas.height + 38);
    drawHero(this.#portrait, AT_REST, hue, hero.outfit);
  }

  /** @param {Terrain} terrain */
  #showArrival(terrain) {
    if (terrain === this.#terrain) return;
    this.#terrain = terrain;
    document.body.style.setProperty('--haze', terrain.theme.haze);
    setText('arrival', terrain.title);
    flash(element('arrival', HTMLElement), 2800);
  }
}
