import { button } from './dom.js';
import { pick } from './picking.js';

/** @import { Camera, Pixel } from './camera.js' */
/** @import { Design } from './designs.js' */
/** @import { Scene } from './scene.js' */
/** @import { Session } from './session.js' */

/** In the order of their number keys. */
export const TOOLS = /** @type {const} */ (['walk', 'wall', 'chest', 'demolish']);

/** Turns the pointer and the keys into calls. */
export class Controls {
  /** @type {(typeof TOOLS)[number]} */
  tool = 'walk';
  /** @type {string | undefined} The chest whose panel is open. */
  chestId;
  /** @type {Pixel | undefined} */
  #pointer;
  #isShiftDown = false;
  #isLookUnderOn = false;
  #camera;

  /** @param {HTMLCanvasElement} canvas @param {Camera} camera @param {() => Session | undefined} currentSession */
  constructor(canvas, camera, currentSession) {
    this.#camera = camera;

    canvas.addEventListener('pointermove', (event) => this.#follow(event));
    canvas.addEventListener('pointerleave', () => (this.#pointer = undefined));
    canvas.addEventListener('wheel', (event) => camera.zoomBy(Math.exp(-event.deltaY / 600)), { passive: true });
    canvas.addEventListener('click', (event) => {
      this.#follow(event);
      const session = currentSession();
      if (session?.scene) this.#useTool(session, session.scene);
    });

    addEventListener('keydown', (event) => this.#onKeyDown(event));
    addEventListener('keyup', (event) => (this.#isShiftDown = event.shiftKey));
    addEventListener('blur', () => (this.#isShiftDown = false));

    for (const tool of TOOLS) button(`tool-${tool}`).onclick = () => (this.tool = tool);
    button('look-under').onclick = () => (this.#isLookUnderOn = !this.#isLookUnderOn);
    button('chest-close').onclick = () => (this.chestId = undefined);
  }

  get looksUnder() {
    return this.#isShiftDown || this.#isLookUnderOn;
  }

  /** @returns {Design | undefined} What the tool builds. */
  get design() {
    if (this.tool === 'wall') return 'Wall';
    return this.tool === 'chest' ? 'Chest' : undefined;
  }

  /** @param {Scene} scene */
  openChest(scene) {
    return scene.buildings.find(({ id }) => id === this.chestId);
  }

  /** What the pointer is on. @param {Scene} scene @returns {Partial<ReturnType<typeof pick>>} */
  target(scene) {
    return this.#pointer ? pick(scene, this.#camera.toGround(this.#pointer), this.looksUnder) : {};
  }

  /** @param {MouseEvent} event */
  #follow(event) {
    this.#pointer = { x: event.offsetX, y: event.offsetY };
    this.#isShiftDown = event.shiftKey;
  }

  /** @param {KeyboardEvent} event */
  #onKeyDown(event) {
    this.#isShiftDown = event.shiftKey;
    if (event.key === 'Escape') {
      this.tool = 'walk';
      this.chestId = undefined;
    }

    const isShortcut = event.ctrlKey || event.metaKey || event.altKey;
    if (isShortcut || event.target instanceof HTMLInputElement) return;
    this.tool = TOOLS.find((_, index) => event.code === `Digit${index + 1}`) ?? this.tool;
  }

  /** @param {Session} session @param {Scene} scene */
  #useTool(session, scene) {
    const { design } = this;
    const { floor, building } = this.target(scene);
    if (design) {
      if (floor) session.ask('Build', { design, at: floor });
    } else if (this.tool === 'demolish') {
      if (building) session.ask('Demolish', { building: building.id });
    } else if (building?.design === 'Chest') {
      this.chestId = building.id;
    } else if (floor) {
      scene.goal = { at: floor, sinceMs: performance.now() };
      session.ask('WalkTo', { to: floor });
    }
  }
}
