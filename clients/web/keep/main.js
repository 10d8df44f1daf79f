import { Controls } from './controls.js';
import { button, element, onSubmit, setText, show } from './dom.js';
import { lastName, signOut, signedInName } from './guests.js';
import { setUpHud, showHud } from './hud.js';
import { asSentence } from './notices.js';
import { ignoreRepeatedPresses } from './presses.js';
import { Renderer } from './renderer.js';
import { Closed } from './sdk/index.js';
import { Session } from './session.js';

// Exported for the browser's console and the tests: `await import('./main.js')`.
/** @type {Session | undefined} */
export let session;
export const renderer = new Renderer();
let isSigningIn = false;

const nameInput = element('nickname', HTMLInputElement);
const controls = new Controls(renderer.canvas, renderer.camera, () => session);

/** @param {string} name @param {(cause: Closed) => void} showFailure */
async function signIn(name, showFailure) {
  if (isSigningIn) return;

  isSigningIn = true;
  setText('status', 'Connecting…');
  const next = new Session(name);
  try {
    await next.start();
    next.client.on('close', (cause) => {
      if (cause.code !== 'closed') showClosed(cause);
    });
    session = next;
    show('login', false);
    show('closed', false);
    show('game', true);
  } catch (error) {
    if (!(error instanceof Closed)) throw error;
    showFailure(error);
  } finally {
    isSigningIn = false;
  }
}

/** @param {Closed} cause */
function showClosed(cause) {
  setText('closed-reason', asSentence(cause.reason));
  show('closed', true);
  button('reconnect').focus();
}

/** @param {Closed} [cause] Why the last attempt failed. */
function showLogin(cause) {
  session?.client.close();
  session = undefined;
  signOut();

  nameInput.value ||= lastName();
  setText('login-error', cause ? asSentence(cause.reason) : '');
  show('game', false);
  show('login', true);
  nameInput.focus();
  nameInput.select();
}

function frame() {
  requestAnimationFrame(frame);
  if (!session) return;

  const nowMs = performance.now();
  session.update(nowMs);
  if (!session.scene) return;

  renderer.draw(session.scene, controls, nowMs);
  showHud(session.scene, controls);
}

ignoreRepeatedPresses();
setUpHud(controls, () => session);
onSubmit('login', () => signIn(nameInput.value.trim(), showLogin));
button('sign-out').onclick = () => showLogin();
button('reconnect').onclick = () => {
  if (session) signIn(session.name, showClosed);
};

nameInput.value = signedInName();
if (nameInput.value) signIn(nameInput.value, showLogin);
else showLogin();
requestAnimationFrame(frame);
