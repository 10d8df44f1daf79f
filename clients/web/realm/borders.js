// A debug view of the cells that a space is split into, and of the pods that run them.
import { element } from './dom.js';

/** @import { Area } from './contour.js' */
/** @import { Scene } from './scene.js' */
/** @typedef {{ min: { x: number, z: number }, max: { x: number, z: number }, pod: string }} Plot */

const HUES = [200, 30, 310, 110, 60, 260];

const toggle = element('show-cells', HTMLInputElement);

/**
 * @param {CanvasRenderingContext2D} ctx
 * @param {Scene} scene
 * @param {Area} area What is to be seen, in metres.
 * @param {number} scale Units of `ctx` in a metre.
 * @param {number} textSize In those units.
 */
export function drawBorders(ctx, scene, area, scale, textSize) {
  const plots = /** @type {Plot[] | undefined} */ (scene.zone?.get('Survey', 'cells'));
  /** @type {HTMLElement} */ (toggle.parentElement).hidden = !plots;
  if (!plots || !toggle.checked) return;
  const pods = [...new Set(plots.map(({ pod }) => pod))].sort();
  ctx.save();
  Object.assign(ctx, { font: `bold ${textSize}px system-ui`, textAlign: 'center', lineJoin: 'round' });
  for (const { min, max, pod } of plots) {
    const left = Math.max(min.x, area.left) * scale;
    const top = Math.max(min.z, area.top) * scale;
    const width = Math.min(max.x, area.right) * scale - left;
    const height = Math.min(max.z, area.bottom) * scale - top;
    if (width <= 0 || height <= 0) continue;
    const hue = HUES[pods.indexOf(pod) % HUES.length];
    Object.assign(ctx, { fillStyle: `hsl(${hue} 90% 55% / 0.22)`, strokeStyle: '#fff', lineWidth: textSize / 6 });
    ctx.fillRect(left, top, width, height);
    ctx.strokeRect(left, top, width, height);
    // Only the end of a pod's name differs from the others. The label is raised, so that it does not cover the hero.
    const label = /** @type {const} */ ([
      pod.length > 16 ? `…${pod.slice(-10)}` : pod,
      left + width / 2,
      top + height / 3,
      width,
    ]);
    Object.assign(ctx, { fillStyle: `hsl(${hue} 100% 85%)`, strokeStyle: '#000c', lineWidth: textSize / 4 });
    ctx.strokeText(...label);
    ctx.fillText(...label);
  }
  ctx.restore();
}
