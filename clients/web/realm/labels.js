import { titleOf } from './items.js';
import { INK } from './pen.js';
import { themeOf } from './themes.js';

/** @import { Actor } from './actor.js' */
/** @import { Pen } from './pen.js' */

const FONT = 'system-ui, sans-serif';
const NAME_WIDTH_MAX = 130;

/**
 * @param {Pen} pen
 * @param {string} text
 * @param {number} x
 * @param {number} y
 * @param {number} size
 * @param {string} colour
 */
export function drawText({ ctx }, text, x, y, size, colour) {
  ctx.font = `700 ${Math.round(size * 2) / 2}px ${FONT}`;
  ctx.textAlign = 'center';
  ctx.lineJoin = 'round';
  ctx.lineWidth = size * 0.28;
  ctx.strokeStyle = INK;
  ctx.strokeText(text, x, y, NAME_WIDTH_MAX);
  ctx.fillStyle = colour;
  ctx.fillText(text, x, y, NAME_WIDTH_MAX);
}

/**
 * Leaves out each hero whose name would cover another's. The player's own comes last, to be drawn on top.
 * @param {Actor[]} actors
 * @param {Actor} hero
 */
export function labelled(actors, hero) {
  const named = [hero];
  for (const actor of actors) {
    const covers = (/** @type {Actor} */ other) =>
      Math.abs(other.x - actor.x) < 1.1 && Math.abs(other.z - actor.z) < 0.5;
    if (actor.kind === 'Hero' && !named.some(covers)) named.push(actor);
  }
  return [...actors.filter(({ kind }) => kind !== 'Hero'), ...named.reverse()];
}

/**
 * @param {Pen} pen In art units, with the actor's foot at the origin.
 * @param {Actor} actor
 * @param {{ own: boolean, hovered: boolean, targeted: boolean }} status
 */
export function drawLabel(pen, actor, { own, hovered, targeted }) {
  const top = -actor.size.height - 5;
  if (actor.isGateway) {
    drawSign(pen, actor.text('Gateway', 'title'), top, themeOf(actor.text('Gateway', 'to')).accent);
  } else if (actor.kind === 'Loot') {
    if (hovered) drawText(pen, lootTitle(actor), 0, top, 10, '#ffd94f');
  } else if (actor.kind === 'Hero') {
    drawHeroLabel(pen, actor, top, own);
  } else {
    if (hovered || targeted || actor.health < 1) drawBar(pen, actor, top, '#ff5d52');
    const title = `${actor.text('Beast', 'species')}, level ${actor.text('Beast', 'level')}`;
    if (hovered) drawText(pen, title, 0, top - 7, 9.5, '#ffc9bd');
  }
}

/** @param {Actor} loot It has no gold left if a hero with a full bag has been at it. */
function lootTitle(loot) {
  const gold = loot.number('Coins', 'gold');
  const parts = [];
  if (gold > 0) parts.push(`${gold} gold`);
  if (loot.find) parts.push(titleOf(loot.find));
  return parts.join(', ');
}

/** @param {Pen} pen @param {Actor} actor @param {number} top @param {boolean} own */
function drawHeroLabel(pen, actor, top, own) {
  const hurt = own || actor.health < 1;
  if (hurt) drawBar(pen, actor, top, '#6fe06a');
  const y = hurt ? top - 7 : top + 1;
  const guild = actor.text('Badge', 'guild');
  // Only guildmates are sent this field.
  const doing = actor.text('Errand', 'doing');
  const badge = doing && !own ? `‹${guild}› ${doing.toLowerCase()}` : `‹${guild}›`;
  if (guild) drawText(pen, badge, 0, y, 8, doing ? '#a8f0a0' : '#c9d6ff');
  drawText(pen, actor.text('Look', 'name'), 0, guild ? y - 10 : y, own ? 11 : 9.5, own ? '#ffe27a' : '#ffffff');
}

/** @param {Pen} pen @param {Actor} actor @param {number} y @param {string} colour */
function drawBar(pen, actor, y, colour) {
  const width = 32;
  pen.box(-width / 2 - 1.2, y - 3.2, width + 2.4, 6.4, INK, 3.2);
  pen.box(-width / 2, y - 2, width * actor.healthShown, 4, '#fff3d0', 2);
  pen.box(-width / 2, y - 2, width * actor.health, 4, colour, 2);
}

/** @param {Pen} pen @param {string} text @param {number} y @param {string} colour */
function drawSign(pen, text, y, colour) {
  pen.ctx.font = `700 10px ${FONT}`;
  const width = Math.min(pen.ctx.measureText(text).width, NAME_WIDTH_MAX) + 18;
  pen.box(-width / 2 - 1, y - 19, width + 2, 20, colour, 10);
  pen.box(-width / 2, y - 18, width, 18, INK, 9);
  drawText(pen, text, 0, y - 5.5, 10, colour);
}
