/** @import { Camera } from './camera.js' */

/** Keys go by their place, so that WASD is the same four on every layout. */
const NORTH = ['KeyW', 'ArrowUp'];
const SOUTH = ['KeyS', 'ArrowDown'];
const WEST = ['KeyA', 'ArrowLeft'];
const EAST = ['KeyD', 'ArrowRight'];
const RIFLE = ['LeftButton'];
const ROCKET = ['RightButton', 'Space'];
const GAME_KEYS = [...NORTH, ...SOUTH, ...WEST, ...EAST, 'Space'];
/** By `MouseEvent.button`. */
const BUTTONS = ['LeftButton', 'MiddleButton', 'RightButton'];

/** The keyboard and the mouse. */
export class Controls {
  /** @type {Set<string>} */
  #held = new Set();
  /** @type {Set<string>} What was pressed since the last input, so that a tap between two inputs is not lost. */
  #tapped = new Set();
  /** In CSS pixels from the canvas's corner. */
  #pointer = { x: 0, y: 0 };
  #camera;

  /** @param {HTMLCanvasElement} canvas @param {Camera} camera */
  constructor(canvas, camera) {
    this.#camera = camera;

    addEventListener('keydown', (event) => this.#onKeyDown(event));
    addEventListener('keyup', (event) => this.#held.delete(event.code));
    addEventListener('mousemove', (event) => {
      const box = canvas.getBoundingClientRect();
      this.#pointer = { x: event.clientX - box.left, y: event.clientY - box.top };
    });
    canvas.addEventListener('mousedown', (event) => this.#press(BUTTONS[event.button]));
    addEventListener('mouseup', (event) => this.#held.delete(BUTTONS[event.button]));
    canvas.addEventListener('contextmenu', (event) => event.preventDefault());

    // A window without the focus, or under a menu, is not told when a key is let go.
    addEventListener('blur', () => this.#held.clear());
    addEventListener('contextmenu', (event) => {
      if (!event.defaultPrevented) this.#held.clear();
    });
    // A button that kept the focus after a click would take the Space that is meant for a rocket.
    addEventListener('click', ({ detail }) => {
      const isByMouse = detail > 0;
      if (isByMouse && document.activeElement instanceof HTMLButtonElement) document.activeElement.blur();
    });
  }

  /** The point of the arena under the mouse. */
  get target() {
    return this.#camera.toArena(this.#pointer);
  }

  /** What the player wants of the next input. */
  take() {
    const wanted = {
      x: Number(this.#isDown(EAST)) - Number(this.#isDown(WEST)),
      z: Number(this.#isDown(SOUTH)) - Number(this.#isDown(NORTH)),
      rifle: this.#isDown(RIFLE),
      rocket: this.#isDown(ROCKET),
    };
    this.#tapped.clear();
    return wanted;
  }

  /** @param {string[]} codes */
  #isDown(codes) {
    return codes.some((code) => this.#held.has(code) || this.#tapped.has(code));
  }

  /** @param {string} code */
  #press(code) {
    this.#held.add(code);
    this.#tapped.add(code);
  }

  /** @param {KeyboardEvent} event */
  #onKeyDown(event) {
    const isShortcut = event.ctrlKey || event.metaKey || event.altKey;
    const isTyping = event.target instanceof HTMLInputElement;
    const isForButton = event.code === 'Space' && event.target instanceof HTMLButtonElement;
    if (!GAME_KEYS.includes(event.code) || isShortcut || isTyping || isForButton) return;

    event.preventDefault();
    this.#press(event.code);
  }
}
