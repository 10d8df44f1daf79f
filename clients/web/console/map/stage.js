import { colourOf } from '../colours.js';
import { html, update } from '../dom.js';
import { counted, percent, shortShard } from '../format.js';
import { badge, href } from '../widgets.js';
import { Camera } from './camera.js';
import { Dots } from './dots.js';
import { edges } from './fleet.js';

/** @import { Survey } from '../types.js' */
/** @import { Dot } from './dots.js' */
/** @import { Tracked } from './fleet.js' */

const DRAG_PIXELS_MIN = 4;
const PAN_PIXELS = 60;
const HELP = 'Entities. N and P choose one, Enter inspects it, plus and minus zoom, and the arrow keys pan.';

/** One space: its cells as boxes, under a canvas with its entities. */
export class Stage {
  #camera = new Camera();
  #dots = new Dots();
  /** @type {Tracked[]} */
  #cells = [];
  /** @type {string | undefined} The entity under the pointer, or that the keys have chosen. */
  #chosen;
  #frame = 0;
  #boxes = html('div', { class: 'cells' });
  #canvas = html('canvas', { tabindex: 0, role: 'application', 'aria-label': HELP });
  #tip = html('div', { class: 'tip', role: 'status' });
  #ruler = html('span', { class: 'ruler' });
  element = html('div', { class: 'stage' }, this.#boxes, this.#canvas, this.#tip, this.#ruler, this.#zoomButtons());

  /** @param {AbortSignal} signal */
  constructor(signal) {
    const observer = new ResizeObserver(() => this.#reframe());
    observer.observe(this.element);
    signal.addEventListener('abort', () => observer.disconnect());

    this.#followPointer();
    this.#canvas.onkeydown = (event) => this.#press(event);
    this.#canvas.onblur = () => this.#choose(undefined);
    this.#canvas.onpointerleave = () => this.#choose(undefined);
  }

  clear() {
    this.#camera = new Camera();
    this.#dots = new Dots();
    this.#cells = [];
    this.#reframe();
  }

  /** Shows new owners and borders at once, because a survey waits for the slowest pod. @param {Tracked[]} cells */
  outline(cells) {
    if (this.#cells.length === 0) return;
    this.#cells = cells;
    this.#dots.recolour(cells);
    this.#boxes.classList.add('easing');
    this.#draw();
  }

  /** @param {Tracked[]} cells @param {Survey[]} surveys */
  show(cells, surveys) {
    this.#cells = cells;
    this.#dots.take(surveys, cells);

    const dots = this.#dots.all;
    for (const { x, z } of dots) this.#camera.include(x, z);
    // A cell without entities must be in the picture too.
    const { x, z } = dots[0] ?? { x: 0, z: 0 };
    for (const { area } of cells) {
      if (area) this.#camera.include(area[0] ?? area[2] ?? x, area[1] ?? area[3] ?? z);
    }

    this.#boxes.classList.add('easing');
    this.#draw();
  }

  /** The boxes ease to a new border, but follow the camera at once. */
  #reframe() {
    this.#boxes.classList.remove('easing');
    this.#camera.width = this.element.clientWidth || 1;
    this.#camera.height = this.element.clientHeight || 1;
    this.#draw();
  }

  #draw() {
    update(
      this.#boxes,
      this.#cells.map((cell) => this.#box(cell)),
    );
    this.#drawRuler();
    this.#paint();
  }

  /** The ruler is the longest round distance that fits in 100 pixels. */
  #drawRuler() {
    const scale = this.#camera.pixelsPerMetre;
    const power = 10 ** Math.floor(Math.log10(100 / scale));
    const metres = power * ([5, 2].find((factor) => factor * power * scale <= 100) ?? 1);
    this.#ruler.textContent = `${Number(metres.toPrecision(1))} m`;
    this.#ruler.style.width = `${metres * scale}px`;
  }

  /** @param {Tracked} cell */
  #box({ name, owner, area, entities, load, pinned, isAway, news }) {
    const project = this.#camera.projection();
    const { width, height } = this.#camera;
    const [minX, minZ, maxX, maxZ] = edges(area);
    const [left, top, right, bottom] = [...project(minX, minZ), ...project(maxX, maxZ)].map((pixels, side) =>
      Math.min(Math.max(pixels, 0), side % 2 ? height : width),
    );
    const style = { '--pod': colourOf(owner), inset: `${top}px ${width - right}px ${height - bottom}px ${left}px` };
    const facts = `${counted(entities, 'entity', 'entities')} · ${percent(load)}${pinned ? ' · pinned' : ''}`;
    return html(
      'div',
      { class: `cell ${news ? 'changed' : ''} ${isAway ? 'away' : ''}`, 'data-key': name, 'data-pod': owner, style },
      right > left &&
        bottom > top &&
        html(
          'p',
          {},
          html('strong', {}, isAway ? 'between pods' : owner),
          news && badge(news.text),
          html(
            'small',
            {},
            html('a', { href: href('shards', { search: name }), title: name }, shortShard(name)),
            html('span', {}, facts),
          ),
        ),
    );
  }

  #paint() {
    cancelAnimationFrame(this.#frame);
    const pen = this.#canvas.getContext('2d');
    const { width, height } = this.#camera;
    const project = this.#camera.projection();
    if (!pen || !this.element.isConnected) return;

    const size = { width: Math.round(width * devicePixelRatio), height: Math.round(height * devicePixelRatio) };
    if (this.#canvas.width !== size.width || this.#canvas.height !== size.height) Object.assign(this.#canvas, size);
    pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    pen.clearRect(0, 0, width, height);
    this.#dots.paint(pen, project, getComputedStyle(this.#canvas).color);

    const dot = this.#dots.get(this.#chosen);
    this.#tip.hidden = !dot;
    this.#canvas.classList.toggle('pointing', Boolean(dot));
    if (dot) this.#highlight(pen, dot, project(...this.#dots.place(dot)));

    if (this.#dots.isAnimating) this.#frame = requestAnimationFrame(() => this.#paint());
  }

  /**
   * Draws a ring around the chosen entity, and puts its tooltip above it, or below if there is no room.
   * @param {CanvasRenderingContext2D} pen @param {Dot} dot @param {[number, number]} pixel
   */
  #highlight(pen, dot, [x, y]) {
    pen.beginPath();
    pen.arc(x, y, 9, 0, 2 * Math.PI);
    pen.stroke();

    update(this.#tip, html('strong', {}, dot.kind), dot.player && ' (player)', html('small', {}, dot.id));
    const { offsetWidth, offsetHeight } = this.#tip;
    const left = Math.max(Math.min(x - offsetWidth / 2, this.#camera.width - offsetWidth - 4), 4);
    const top = y > offsetHeight + 20 ? y - offsetHeight - 14 : y + 14;
    this.#tip.style.translate = `${left}px ${top}px`;
  }

  /** @param {string | undefined} id */
  #choose(id) {
    if (id === this.#chosen) return;
    this.#chosen = id;
    this.#paint();
  }

  #inspect() {
    if (this.#chosen) location.hash = href('entity', { id: this.#chosen });
  }

  /** @param {number} factor @param {number} [x] @param {number} [y] */
  #magnify(factor, x, y) {
    this.#camera.magnify(factor, x, y);
    this.#reframe();
  }

  /** @param {number} right @param {number} down */
  #drag(right, down) {
    if (this.#camera.zoom === 1) return;
    this.#camera.drag(right, down);
    this.#reframe();
  }

  #zoomButtons() {
    const button = (/** @type {string} */ text, /** @type {string} */ label, /** @type {number} */ factor) =>
      html(
        'button',
        { 'aria-label': label, title: label, 'data-repeatable': true, onclick: () => this.#magnify(factor) },
        text,
      );
    return html(
      'div',
      { class: 'zoom' },
      button('+', 'Zoom in', 2),
      button('−', 'Zoom out', 0.5),
      button('Fit', 'Fit all', 0),
    );
  }

  #followPointer() {
    const canvas = this.#canvas;
    const under = (/** @type {MouseEvent} */ { offsetX, offsetY }) =>
      this.#dots.near(this.#camera.projection(), offsetX, offsetY)?.id;
    let travel = 0;
    canvas.onpointerdown = (event) => {
      travel = 0;
      canvas.setPointerCapture(event.pointerId);
    };
    canvas.onpointermove = (event) => {
      if (event.buttons === 0) {
        this.#choose(under(event));
      } else {
        travel += Math.hypot(event.movementX, event.movementY);
        this.#drag(event.movementX, event.movementY);
      }
    };
    canvas.onclick = (event) => {
      if (travel >= DRAG_PIXELS_MIN) return;
      // Inspect the entity that the tooltip names, although it may have walked from under the pointer.
      this.#chosen ??= under(event);
      this.#inspect();
    };
    canvas.onwheel = (event) => {
      // A bare wheel scrolls the page. A pinch on a touchpad comes with `ctrlKey`.
      if (!event.ctrlKey && !event.metaKey) return;
      event.preventDefault();
      this.#magnify(2 ** (-event.deltaY / 200), event.offsetX, event.offsetY);
    };
  }

  /** Players come first. @param {number} step */
  #chooseNext(step) {
    const dots = this.#dots.all.sort((a, b) => Number(b.player) - Number(a.player) || (a.id < b.id ? -1 : 1));
    const index = dots.findIndex(({ id }) => id === this.#chosen);
    const dot = dots.at(index < 0 ? Math.min(step, 0) : (index + step) % dots.length);
    if (!dot) return;
    const [x, y] = this.#camera.projection()(dot.x, dot.z);
    this.#drag(this.#camera.width / 2 - x, this.#camera.height / 2 - y);
    this.#choose(dot.id);
  }

  /** @param {KeyboardEvent} event */
  #press(event) {
    const act = {
      n: () => this.#chooseNext(1),
      p: () => this.#chooseNext(-1),
      enter: () => this.#inspect(),
      '+': () => this.#magnify(2),
      '=': () => this.#magnify(2),
      '-': () => this.#magnify(0.5),
      arrowleft: () => this.#drag(PAN_PIXELS, 0),
      arrowright: () => this.#drag(-PAN_PIXELS, 0),
      arrowup: () => this.#drag(0, PAN_PIXELS),
      arrowdown: () => this.#drag(0, -PAN_PIXELS),
    }[event.key.toLowerCase()];
    if (!act || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    act();
  }
}
