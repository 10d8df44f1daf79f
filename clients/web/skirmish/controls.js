import { ask } from './calls.js';
import { button, element } from './dom.js';
import { distance } from './fields.js';

/** @import { Battle } from './battle.js' */
/** @import { Point } from './fields.js' */

/** A press that moves fewer metres than this is a click. */
const DRAG_MIN = 0.4;

/** The mouse and the keys on the battlefield. */
export class Controls {
  debug = false;
  /** @type {Point | undefined} */
  pointer;
  /** @type {Point | undefined} */
  #pressed;
  #canvas = element('field', HTMLCanvasElement);

  /** @param {() => Battle | undefined} current */
  constructor(current) {
    /** @template {Event} E @param {(battle: Battle, event: E) => void} act @returns {(event: E) => void} */
    const inBattle = (act) => (event) => {
      const battle = current();
      if (battle) act(battle, event);
    };
    /** @type {Record<string, (battle: Battle) => void>} By the id of the button, which also shows the key. */
    const commands = {
      move: (battle) => toggleAiming(battle, 'Move'),
      advance: (battle) => toggleAiming(battle, 'Advance'),
      guard: (battle) => battle.guard(),
      'select-all': (battle) => battle.select(battle.army),
      connect: ({ selected, pilots }) => {
        if (selected.length === 1) pilots.give(selected[0].id);
      },
      debug: () => (this.debug = !this.debug),
    };
    for (const [id, command] of Object.entries(commands)) button(id).onclick = inBattle(command);

    const canvas = this.#canvas;
    canvas.oncontextmenu = (event) => event.preventDefault();
    canvas.onpointerdown = inBattle((battle, event) => this.#press(battle, event));
    canvas.onpointermove = inBattle((battle, event) => (this.pointer = this.#toField(battle, event)));
    canvas.onpointerup = inBattle((battle, event) => this.#release(battle, event));
    canvas.onpointerleave = () => this.#forgetPointer();
    canvas.onpointercancel = () => this.#forgetPointer();
    canvas.ondblclick = inBattle((battle, event) => {
      const actor = battle.actorAt(this.#toField(battle, event));
      const alike = battle.army.filter(({ stats }) => stats === actor?.stats);
      if (actor?.seat === battle.seat) battle.select(alike, event.shiftKey);
    });
    window.onkeydown = inBattle((battle, event) => pressKey(battle, event, commands));
  }

  /** The corners of the selection box, while one is dragged. */
  get box() {
    const from = this.#pressed;
    const to = this.pointer;
    return from && to && distance(from, to) > DRAG_MIN ? { from, to } : undefined;
  }

  #forgetPointer() {
    this.pointer = undefined;
    this.#pressed = undefined;
  }

  /** @param {Battle} battle @param {PointerEvent} event */
  #press(battle, event) {
    const point = this.#toField(battle, event);
    this.pointer = point;
    const aiming = battle.selected.length > 0 && battle.aiming;
    battle.aiming = undefined;

    if (event.button === 2) {
      battle.sendTo('Move', point);
    } else if (event.button === 0 && aiming) {
      battle.sendTo(aiming, point);
    } else if (event.button === 0) {
      this.#pressed = point;
      this.#canvas.setPointerCapture(event.pointerId);
    }
  }

  /** @param {Battle} battle @param {PointerEvent} event */
  #release(battle, event) {
    if (!this.#pressed) return;

    const point = this.#toField(battle, event);
    this.pointer = point;
    const { box } = this;
    this.#pressed = undefined;

    const actor = battle.actorAt(point);
    if (box) {
      const { from, to } = box;
      const caught = battle.army.filter(
        ({ x, z, radius }) => within(x, from.x, to.x, radius) && within(z - 0.4, from.z, to.z, radius + 0.3),
      );
      battle.select(caught, event.shiftKey);
    } else if (actor?.seat === battle.seat) {
      if (event.shiftKey && battle.selection.has(actor.id)) battle.selection.delete(actor.id);
      else battle.select([actor], event.shiftKey);
    } else if (this.debug) {
      const { x, z } = actor?.kind === 'Blocker' ? actor : point;
      ask(battle.client, 'PlaceBlocker', { x, z });
    } else {
      battle.select([], event.shiftKey);
    }
  }

  /** @param {Battle} battle @param {MouseEvent} event @returns {Point} */
  #toField({ rows }, { clientX, clientY }) {
    const { left, top, width, height } = this.#canvas.getBoundingClientRect();
    return { x: ((clientX - left) / width) * rows[0].length, z: ((clientY - top) / height) * rows.length };
  }
}

/** @param {Battle} battle @param {'Move' | 'Advance'} command */
function toggleAiming(battle, command) {
  battle.aiming = battle.aiming === command ? undefined : command;
}

/**
 * A key presses the button that shows it, so the two cannot disagree.
 * @param {Battle} battle
 * @param {KeyboardEvent} event
 * @param {Record<string, (battle: Battle) => void>} commands
 */
function pressKey(battle, event, commands) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.repeat) return;
  if (event.key === 'Escape') {
    if (!battle.aiming) battle.select([]);
    battle.aiming = undefined;
  }

  // Digits are read from the physical key, because some keyboard layouts need Shift for them.
  const key = event.code.match(/^Digit(\d)$/)?.[1] ?? event.key.toUpperCase();
  const label = [...document.querySelectorAll('#battle kbd')].find(({ textContent }) => textContent === key);
  const target = label?.closest('button');

  // A command is run directly, because its button stays disabled until the frame after a selection is made.
  if (target && target.id in commands) commands[target.id](battle);
  else target?.click();
}

/** @param {number} value @param {number} a @param {number} b @param {number} margin */
const within = (value, a, b, margin) => value > Math.min(a, b) - margin && value < Math.max(a, b) + margin;
