import { Closed } from '../sdk/index.js';
import { backdrop } from './backdrop.js';
import { asSentence, element, setText } from './dom.js';
import { lastName } from './guests.js';
import { Hud } from './hud.js';
import { Renderer } from './renderer.js';
import { Session } from './session.js';

const canvas = element('world', HTMLCanvasElement);
const login = element('login', HTMLFormElement);
const nameInput = element('login-name', HTMLInputElement);
const banner = element('banner', HTMLElement);
const buttons = [...document.querySelectorAll('button')];
const renderer = new Renderer(canvas);
const hud = new Hud();
const scenery = backdrop();

// Exported for the console and the tests: `await import('/main.js')`.
export const { camera } = renderer;
/** @type {Session | undefined} */
export let session;

/** @type {{ x: number, y: number } | undefined} */
let pointer;
let lastFrameMs = performance.now();

/** @param {string} name @param {(cause: Closed) => void} showFailure */
async function play(name, showFailure) {
  const next = new Session(name, (text) => hud.notify(text));
  for (const button of buttons) button.disabled = true;
  try {
    await next.start();
    next.client.on('close', showBanner);
    session = next;
    login.hidden = banner.hidden = true;
  } catch (error) {
    if (!(error instanceof Closed)) throw error;
    showFailure(error);
  } finally {
    for (const button of buttons) button.disabled = false;
  }
}

/** @param {Closed} cause */
function showBanner(cause) {
  setText('banner-reason', asSentence(cause.reason));
  setText('banner-code', cause.code);
  banner.hidden = false;
  element('reconnect', HTMLButtonElement).focus();
}

function showLogin() {
  session = undefined;
  hud.hide();
  setText('login-error', '');
  banner.hidden = true;
  login.hidden = false;
  nameInput.value = lastName();
  nameInput.focus();
  nameInput.select();
}

function frame() {
  requestAnimationFrame(frame);
  const nowMs = performance.now();
  const seconds = (nowMs - lastFrameMs) / 1000;
  lastFrameMs = nowMs;
  if (!session) {
    renderer.drawBackdrop(scenery.terrain, scenery.centre, nowMs);
    return;
  }
  const { scene, client } = session;
  scene.update(nowMs, seconds);
  const hovered = pointer && scene.actorAt(camera.toWorld(pointer.x, pointer.y));
  const over = hovered?.kind ?? '';
  if (canvas.dataset.over !== over) canvas.dataset.over = over;
  renderer.draw(scene, hovered, nowMs);
  hud.update(scene, camera, client.roundTripMs, nowMs);
}

login.addEventListener('submit', (event) => {
  event.preventDefault();
  play(nameInput.value.trim(), (cause) => setText('login-error', asSentence(cause.reason)));
});
element('reconnect', HTMLButtonElement).addEventListener('click', () => {
  if (session) play(session.name, showBanner);
});
element('change-hero', HTMLButtonElement).addEventListener('click', showLogin);
canvas.addEventListener('pointerdown', (event) => {
  if (event.button === 0) session?.act(camera.toWorld(event.clientX, event.clientY));
});
canvas.addEventListener('pointermove', (event) => (pointer = { x: event.clientX, y: event.clientY }));
canvas.addEventListener('pointerleave', () => (pointer = undefined));

showLogin();
requestAnimationFrame(frame);
