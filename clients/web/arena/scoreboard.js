import { make, refill } from './dom.js';

/** @import { Scene } from './scene.js' */

/** @typedef {{ name: string, colour: string, team: number, kills: number, deaths: number, isOwn: boolean }} Row */

/** Lists the fighters by team, and the best first. @param {Scene | undefined} scene */
export function showScoreboard(scene) {
  /** @type {Row[]} */
  const rows = [];
  for (const actor of scene?.actors.values() ?? []) {
    const { name, colour, team = 0, kills, deaths } = actor;
    if (name) rows.push({ name, colour, team, kills, deaths, isOwn: actor === scene?.own });
  }
  rows.sort((a, b) => a.team - b.team || b.kills - a.kills || a.deaths - b.deaths);
  refill('scoreboard', rows, () => rows.map(makeRow));
}

/** @param {Row} row */
function makeRow({ name, colour, kills, deaths, isOwn }) {
  const nameCell = make('td', { title: name }, make('bdi', {}, name));
  nameCell.style.borderColor = colour;
  const counts = [kills, deaths].map((count) => make('td', {}, String(count)));
  return make('tr', { className: isOwn ? 'own' : '' }, nameCell, ...counts);
}
