import { SIDES } from './colours.js';
import { button, element, make, refill, setText, show } from './dom.js';
import { read } from './fields.js';
import { portrait } from './figures.js';
import { showPlayers } from './players.js';
import { SurrenderButtons } from './surrender.js';

/** @import { Actor } from './actor.js' */
/** @import { Battle } from './battle.js' */
/** @import { Ask } from './calls.js' */
/** @import { Controls } from './controls.js' */

const DOING = { Guard: 'Guarding', Move: 'Moving', Advance: 'Advancing', Attack: 'Attacking' };

/** All that is around the battlefield. */
export class Hud {
  #ask;
  #surrender;

  /** @param {Ask} ask */
  constructor(ask) {
    this.#ask = ask;
    this.#surrender = new SurrenderButtons(ask);
  }

  /** @param {Battle} battle @param {Controls} controls */
  update(battle, { debug }) {
    const { selected, seconds, winner, client, pilots } = battle;
    showPlayers(battle);
    for (const side of [0, 1]) showCore(battle, side);
    setText('clock', `${Math.floor(seconds / 60)}:${String(seconds % 60).padStart(2, '0')}`);
    setText('supply', String(battle.supply));
    setText('army', String(battle.army.length));
    this.#showRecruits(battle);
    showSelection(battle, selected);

    if (selected.length === 0) battle.aiming = undefined;
    for (const id of ['move', 'advance', 'guard']) button(id).disabled = selected.length === 0;
    button('connect').disabled = selected.length !== 1 || pilots.has(selected[0].id);
    button('move').ariaPressed = String(battle.aiming === 'Move');
    button('advance').ariaPressed = String(battle.aiming === 'Advance');
    button('debug').ariaPressed = String(debug);
    show('legend', debug);
    show('help', !debug);
    setText('hint', hint(battle, debug));
    const ping = client.roundTripMs === undefined ? '' : `${Math.round(client.roundTripMs)} ms`;
    setText('link', pilots.size > 0 ? `${ping} · ${pilots.size + 1} connections` : ping);
    this.#surrender.update(battle);

    show('outcome', winner !== undefined);
    setText('outcome-title', outcomeTitle(battle));
    element('outcome-title', HTMLElement).className = winner === battle.side ? 'won' : 'lost';
  }

  /**
   * The button stays enabled when the unit costs too much, so that the game's refusal can tell the player why.
   * @param {Battle} battle
   */
  #showRecruits({ classes, seats, seat, supply }) {
    refill('recruits', [classes, seats[seat].livery], () =>
      classes.map((stats, index) =>
        make(
          'button',
          { id: `recruit-${stats.class}`, onclick: () => this.#ask('Recruit', { class: stats.class }) },
          portrait(stats.class, seats[seat].livery),
          make('b', {}, make('kbd', {}, String(index + 1)), stats.class),
          make('span', { className: 'cost', title: 'Its cost in supply' }, `◆ ${stats.cost}`),
          make('small', {}, `${stats.hp} hp · ${stats.damage} dmg · ${Number(stats.attack_range.toFixed(1))} m`),
        ),
      ),
    );
    for (const stats of classes) button(`recruit-${stats.class}`).classList.toggle('dear', stats.cost > supply);
  }
}

/** @param {Battle} battle @param {number} side */
function showCore({ actors }, side) {
  const core = [...actors.values()].find((actor) => actor.kind === 'Core' && actor.side === side);
  const { style } = element(`core-${side}`, HTMLElement);
  style.width = `${core ? (100 * core.hp) / core.hpMax : 0}%`;
  style.background = SIDES[side];
}

/** @param {Battle} battle @param {Actor[]} selected */
function showSelection(battle, selected) {
  const { livery } = battle.seats[battle.seat];
  const groups = battle.classes.flatMap((stats) => {
    const count = selected.filter((unit) => unit.stats === stats).length;
    return count > 0 ? [{ name: stats.class, count }] : [];
  });
  const lines = selected.length === 1 ? describe(battle, selected[0]) : undefined;
  refill('selection', [groups, lines, livery], () => {
    if (groups.length === 0) return [make('span', { className: 'muted' }, 'Nobody')];
    return groups.flatMap(({ name, count }) => [
      portrait(name, livery),
      lines
        ? make('div', {}, make('b', {}, lines[0]), make('p', { className: 'muted' }, lines[1]))
        : make('b', {}, String(count)),
    ]);
  });
}

/** @param {Battle} battle @param {Actor} unit */
function describe(battle, unit) {
  const command = read(unit.entity, 'Troop', 'command') ?? 'Guard';
  const doing = DOING[/** @type {keyof DOING} */ (typeof command === 'string' ? command : Object.keys(command)[0])];
  return [
    `${unit.stats?.class} ${unit.hp}/${unit.hpMax}`,
    battle.isPiloted(unit) ? `${doing} · own connection` : doing,
  ];
}

/** @param {Battle} battle */
function outcomeTitle({ winner, side }) {
  if (winner === undefined) return '';
  return winner === side ? 'Victory' : 'Defeat';
}

/** @param {Battle} battle @param {boolean} debug */
function hint({ winner, aiming, army, selected, seats, seconds, friends, nowMs }, debug) {
  if (winner !== undefined) return '';
  if (aiming) return aiming === 'Move' ? 'Click where to go.' : 'Click a foe, or a place to fight your way to.';
  if (friends.some(({ kind, hurtAtMs }) => kind === 'Core' && nowMs - hurtAtMs < 2000)) {
    return 'Your core is under attack!';
  }
  if (debug && seats.filter(({ player }) => player).length === 1)
    return 'Click the ground to place a blocker, or a blocker to remove it.';
  if (army.length === 0) return 'Recruit units with the keys 1, 2 and 3.';
  if (seconds > 20) return '';
  return selected.length === 0
    ? 'Drag a box around your units.'
    : 'Right-click to move. Destroy the other core to win.';
}
