import { Controls } from './controls.js';
import { button, element, onSubmit, setText, show } from './dom.js';
import { lastName, signOut, signedInName } from './guests.js';
import { showHud } from './hud.js';
import { lockLobby } from './lock.js';
import { asSentence } from './notices.js';
import { paintPoster } from './poster.js';
import { ignoreRepeatedPresses } from './presses.js';
import { setUpRanked, showRanked } from './ranked.js';
import { Renderer } from './renderer.js';
import { dismissResult, showResult } from './result.js';
import { showScoreboard } from './scoreboard.js';
import { Closed } from './sdk/index.js';
import { Session } from './session.js';

// Exported for the browser's console and the tests: `await import('./main.js')`.
/** @type {Session | undefined} */
export let session;
export const renderer = new Renderer();
let isSigningIn = false;

const nameInput = element('nickname', HTMLInputElement);
const controls = new Controls(renderer.canvas, renderer.camera);

/** @param {string} name @param {(cause: Closed) => void} showFailure */
async function signIn(name, showFailure) {
  if (isSigningIn) return;

  isSigningIn = true;
  setText('status', 'Connecting…');
  const next = new Session(name, controls);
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
  renderer.draw(session.scene, nowMs);
  showHud(session, nowMs);
  showScoreboard(session.scene);
  showRanked(session);
  showResult(session);
}

ignoreRepeatedPresses();
// Buttons outlive a session, so they must not hold on to one.
setUpRanked((name, args) => lockLobby(async () => session?.ask(name, args) ?? false));
onSubmit('login', () => signIn(nameInput.value.trim(), showLogin));
button('sign-out').onclick = () => showLogin();
button('result-close').onclick = () => {
  if (session) dismissResult(session);
};
button('reconnect').onclick = () => {
  if (session) signIn(session.name, showClosed);
};

nameInput.value = signedInName();
if (nameInput.value) signIn(nameInput.value, showLogin);
else showLogin();
paintPoster();
requestAnimationFrame(frame);
