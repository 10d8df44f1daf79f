import { drawBorders } from './borders.js';
import { Camera } from './camera.js';
import { grow } from './contour.js';
import { drawLoot, drawPortal, drawStairs } from './fixtures.js';
import { drawHero } from './heroes.js';
import { drawLabel, labelled } from './labels.js';
import { speciesOf } from './monsters.js';
import { Pen, UNITS } from './pen.js';
import { Scenery } from './scenery.js';
import { themeOf } from './themes.js';
import { drawMotes, drawRipples } from './weather.js';

/** @import { Actor } from './actor.js' */
/** @import { Prop } from './props.js' */
/** @import { Scene } from './scene.js' */
/** @import { Terrain } from './terrain.js' */

const prefersStillness = matchMedia('(prefers-reduced-motion: reduce)');

/** Draws a scene on the page's canvas, back to front. */
export class Renderer {
  camera = new Camera();
  #pen;
  /** @type {Scenery | undefined} */
  #scenery;

  /** @param {HTMLCanvasElement} canvas */
  constructor(canvas) {
    this.#pen = new Pen(canvas, { alpha: false });
  }

  /**
   * Terrain alone.
   * @param {Terrain} terrain
   * @param {{ x: number, z: number }} centre
   * @param {number} nowMs
   */
  drawBackdrop(terrain, centre, nowMs) {
    const scenery = this.#drawGround(terrain, centre, nowMs);
    this.#drawStanding(scenery, [], undefined, nowMs);
    this.#drawWeather(terrain, nowMs);
  }

  /** @param {Scene} scene @param {Actor | undefined} hovered @param {number} nowMs */
  draw(scene, hovered, nowMs) {
    const pen = this.#pen;
    const { terrain, hero } = scene;
    if (!terrain || !hero) return;
    const scenery = this.#drawGround(terrain, hero, nowMs);
    const { left, top, right, bottom } = grow(this.camera.area, 3);
    const actors = [...scene.actors.values()].filter(({ x, z }) => x > left && x < right && z > top && z < bottom);
    const target = scene.targetOf(hero);

    scene.effects.draw(pen, 'ground', nowMs);
    for (const actor of actors) {
      this.#atFoot(actor, nowMs, () => {
        const { reach } = actor.size;
        pen.oval(2, 0.5, reach, reach * 0.38, terrain.theme.shadow);
        if (actor !== hero && actor !== hovered && actor !== target) return;
        pen.ring(0, 0, reach + 6, (reach + 6) * 0.45, actor.kind === 'Monster' ? '#ff5d52' : '#ffe27a', 2);
      });
    }
    this.#drawStanding(scenery, actors, hero, nowMs);
    this.#drawWeather(terrain, nowMs);
    drawBorders(pen.ctx, scene, grow(this.camera.area, 1), UNITS, 22);
    for (const actor of labelled(actors, hero)) {
      const status = { own: actor === hero, hovered: actor === hovered, targeted: actor === target };
      this.#atFoot(actor, nowMs, () => drawLabel(pen, actor, status));
    }
    scene.effects.draw(pen, 'air', nowMs);
  }

  /** @param {Terrain} terrain @param {{ x: number, z: number }} centre @param {number} nowMs */
  #drawGround(terrain, centre, nowMs) {
    const { camera } = this;
    const { canvas, ctx } = this.#pen;
    // Measured each frame, since no event tells of every change in the pixel ratio.
    camera.resize(innerWidth, innerHeight, devicePixelRatio);
    if (canvas.width !== camera.width) canvas.width = camera.width;
    if (canvas.height !== camera.height) canvas.height = camera.height;
    camera.centreOn(centre.x, centre.z, terrain);
    if (this.#scenery?.terrain !== terrain || this.#scenery.scale !== camera.scale) {
      this.#scenery = new Scenery(terrain, camera.scale);
    }
    ctx.resetTransform();
    this.#scenery.drawGround(this.#pen, camera);
    this.#useArtUnits();
    if (!prefersStillness.matches) drawRipples(this.#pen, terrain, camera.area, nowMs / 1000);
    return this.#scenery;
  }

  /** @param {Scenery} scenery @param {Actor[]} actors @param {Actor | undefined} hero @param {number} nowMs */
  #drawStanding(scenery, actors, hero, nowMs) {
    const pen = this.#pen;
    const props = scenery.props(this.camera.area);
    const landmarks = actors.filter((actor) => actor === hero || actor.isGateway);
    for (const thing of [...props, ...actors].sort((a, b) => a.z - b.z)) {
      if ('replica' in thing) {
        this.#useArtUnits();
        this.#atFoot(thing, nowMs, () => drawFigure(pen, thing, nowMs));
      } else {
        pen.ctx.resetTransform();
        pen.faded(landmarks.some((actor) => hides(thing, actor)) ? 0.45 : 1, () =>
          scenery.drawProp(pen, this.camera, thing),
        );
      }
    }
    this.#useArtUnits();
    // A tree does not fade for monsters and loot, which would make a wood flicker, so they show through it.
    for (const actor of actors) {
      if (!['Monster', 'Loot'].includes(actor.kind) || !props.some((prop) => hides(prop, actor))) continue;
      this.#atFoot(actor, nowMs, () => pen.faded(0.3, () => drawFigure(pen, actor, nowMs)));
    }
  }

  /** @param {Terrain} terrain @param {number} nowMs */
  #drawWeather(terrain, nowMs) {
    if (!prefersStillness.matches) drawMotes(this.#pen, terrain, this.camera.area, nowMs / 1000);
  }

  #useArtUnits() {
    const { scale, left, top } = this.camera;
    this.#pen.ctx.setTransform(scale / UNITS, 0, 0, scale / UNITS, -left, -top);
  }

  /** @param {Actor} actor @param {number} nowMs @param {() => void} draw */
  #atFoot(actor, nowMs, draw) {
    this.#pen.at(actor.x * UNITS, actor.z * UNITS, 0, () => this.#pen.faded(actor.opacity(nowMs), draw));
  }
}

/** @param {Prop} prop @param {Actor} actor */
function hides(prop, actor) {
  const behind = (prop.z - actor.z) * UNITS;
  return (
    prop.height > 80 && behind > 0 && behind < prop.height - 20 && Math.abs(prop.x - actor.x) * UNITS < prop.spread + 8
  );
}

/** @param {Pen} pen @param {Actor} actor @param {number} nowMs */
function drawFigure(pen, actor, nowMs) {
  const stance = actor.stance(nowMs);
  if (actor.kind === 'Loot') {
    drawLoot(pen, stance.time, actor.number('Coins', 'gold'), actor.find);
  } else if (actor.isGateway) {
    const draw = actor.kind === 'Stairs' ? drawStairs : drawPortal;
    draw(pen, stance.time, themeOf(actor.text('Gateway', 'to')).accent);
  } else {
    const flinch = actor.flinch(nowMs);
    const lunge = Math.sin(stance.swing * Math.PI) * 7 - flinch * 3;
    pen.ctx.transform(actor.side * (1 + flinch * 0.12), 0, 0, 1 - flinch * 0.12, actor.side * lunge, 0);
    if (actor.kind === 'Hero') drawHero(pen, stance, actor.number('Look', 'hue'), actor.outfit);
    else speciesOf(actor.text('Beast', 'species')).draw(pen, stance);
  }
}
