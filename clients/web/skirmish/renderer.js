import { drawBlocker, drawCore } from './buildings.js';
import { drawDebug } from './debug.js';
import { element } from './dom.js';
import { drawFigure, heightOf } from './figures.js';
import { Fog } from './fog.js';
import { INK, Pen, contextOf } from './pen.js';
import { paintTerrain } from './terrain.js';

/** @import { Actor } from './actor.js' */
/** @import { Battle } from './battle.js' */
/** @import { Controls } from './controls.js' */

const SELECTED = '#eaffd9';

/** The battlefield, on three canvases, so that a frame only redraws what moves. */
export class Renderer {
  #stage = element('stage', HTMLElement);
  #ground = element('ground', HTMLCanvasElement);
  #field = element('field', HTMLCanvasElement);
  #pen = new Pen(contextOf(this.#field));
  #fog = new Fog();
  #fittedFor = '';

  /** @param {Battle} battle @param {Controls} controls */
  draw(battle, { debug, pointer, box }) {
    const { rows, effects, nowMs } = battle;
    const pen = this.#pen;
    this.#fit(battle);
    this.#fog.draw(battle);
    pen.context.setTransform(this.#field.width / rows[0].length, 0, 0, this.#field.height / rows.length, 0, 0);
    pen.context.clearRect(0, 0, rows[0].length, rows.length);

    const actors = [...battle.actors.values()].sort((a, b) => a.z - b.z);
    const hovered = pointer && battle.actorAt(pointer);
    effects.draw(pen, 'ground', nowMs);
    for (const actor of actors) drawFooting(pen, actor, battle.selection.has(actor.id), actor === hovered);
    for (const actor of actors) pen.at(actor.x, actor.z, () => drawBody(pen, actor, nowMs));
    effects.draw(pen, 'air', nowMs);
    if (debug) drawDebug(pen, battle);
    for (const actor of actors) drawBadges(pen, actor, battle);
    if (box) {
      const { from, to } = box;
      const corners = [from.x, from.z, to.x, from.z, to.x, to.z, from.x, to.z, from.x, from.z];
      pen.shape(`${SELECTED}22`, ...corners);
      pen.line(SELECTED, 0.05, ...corners);
    }

    const aims = battle.aiming || (hovered && battle.isFoe(hovered) && battle.selected.length > 0);
    let cursor = '';
    if (aims) cursor = 'aim';
    else if (hovered?.seat === battle.seat) cursor = 'select';
    if (this.#field.dataset.cursor !== cursor) this.#field.dataset.cursor = cursor;
  }

  /** @param {Battle} battle */
  #fit({ id, rows }) {
    const scale = Math.max(
      1,
      Math.min(this.#stage.clientWidth / rows[0].length, this.#stage.clientHeight / rows.length),
    );
    const key = `${id} ${scale} ${devicePixelRatio}`;
    if (key === this.#fittedFor) return;
    this.#fittedFor = key;
    // The size is even, so that centring leaves the canvas on whole pixels.
    const width = 2 * Math.floor((rows[0].length * scale) / 2);
    const height = 2 * Math.floor((rows.length * scale) / 2);
    Object.assign(element('layers', HTMLElement).style, { width: `${width}px`, height: `${height}px` });
    const density = Math.min(2, devicePixelRatio);
    for (const canvas of [this.#ground, this.#field]) {
      Object.assign(canvas, { width: Math.round(width * density), height: Math.round(height * density) });
    }
    paintTerrain(this.#ground, rows);
  }
}

/** @param {Pen} pen @param {Actor} actor @param {boolean} selected @param {boolean} hovered */
function drawFooting(pen, { x, z, radius, stats, livery }, selected, hovered) {
  if (!stats) return;
  const rx = radius + 0.18;
  const rz = (radius + 0.18) * 0.6;
  pen.oval('#0004', x, z, rx, rz);
  pen.ring(selected || hovered ? SELECTED : livery.side, selected ? 0.11 : 0.06, x, z, rx, rz);
}

/** @param {Pen} pen @param {Actor} actor @param {number} nowMs */
function drawBody(pen, actor, nowMs) {
  if (actor.stats) drawFigure(pen, actor.stats.class, actor);
  else if (actor.kind === 'Core') drawCore(pen, actor, nowMs);
  else drawBlocker(pen, actor);
}

/**
 * Health, and the mark of a unit's own connection.
 * @param {Pen} pen
 * @param {Actor} actor
 * @param {Battle} battle
 */
function drawBadges(pen, actor, battle) {
  const { id, x, z, hp, hpMax, stats, side, livery } = actor;
  if (side === undefined) return;
  const [half, y] = stats ? [0.42, z - heightOf(stats.class) - 0.1] : [1.2, z - 3.5];
  if (hp < hpMax || !stats || battle.selection.has(id)) {
    const thickness = stats ? 0.11 : 0.18;
    pen.line(INK, thickness + 0.1, x - half, y, x + half, y);
    const colour = battle.isFoe(actor) ? livery.side : '#8ff08a';
    pen.line(colour, thickness, x - half, y, x - half + (2 * half * hp) / hpMax, y);
  }
  if (!stats || !battle.isPiloted(actor)) return;
  pen.at(x, y - 0.55, () => {
    pen.oval(INK, 0, 0, 0.38);
    pen.ring('#5ff2ff', 0.05, 0, 0, 0.38);
    pen.shape('#5ff2ff', 0.08, -0.28, -0.17, 0.05, -0.02, 0.05, -0.08, 0.28, 0.17, -0.06, 0.02, -0.06);
  });
}
