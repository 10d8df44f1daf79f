import { paintBackdrop } from './backdrop.js';
import { Controls } from './controls.js';
import { button, element, onSubmit, setText, show } from './dom.js';
import { lastName, signOut, signedInName } from './guests.js';
import { setUpHub, showHub } from './hub.js';
import { Hud } from './hud.js';
import { lockLobby } from './lock.js';
import { asSentence } from './notices.js';
import { ignoreRepeatedPresses } from './presses.js';
import { Renderer } from './renderer.js';
import { showRoom } from './room.js';
import { Closed } from './sdk/index.js';
import { Session } from './session.js';

/** @import { Ask } from './calls.js' */

const SCREENS = ['login', 'waiting', 'hub', 'room', 'battle'];

// Exported for the browser's console and the tests: `await import('./main.js')`.
/** @type {Session | undefined} */
export let session;
let signingIn = false;

/** @type {Ask} Buttons outlive a session, so they must not hold on to one. */
const ask = async (name, args) => session?.ask(name, args) ?? false;
/** @type {Ask} */
const askLobby = (name, args) => lockLobby(() => ask(name, args));
const nameInput = element('nickname', HTMLInputElement);
const controls = new Controls(() => session?.battle);
const renderer = new Renderer();
const hud = new Hud(ask);

/** @param {string} name @param {(cause: Closed) => void} showFailure */
async function signIn(name, showFailure) {
  if (signingIn) return;

  signingIn = true;
  const next = new Session(name);
  try {
    await next.start();
    next.client.on('close', (cause) => {
      if (cause.code !== 'closed') showClosed(cause);
    });
    session = next;
    show('closed', false);
  } catch (error) {
    if (!(error instanceof Closed)) throw error;
    showFailure(error);
  } finally {
    signingIn = false;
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
  showScreen('login');
  nameInput.focus();
  nameInput.select();
}

/** @param {string} shown */
function showScreen(shown) {
  for (const id of SCREENS) show(id, id === shown);
  show('lobby', shown !== 'battle');
}

function frame() {
  requestAnimationFrame(frame);
  if (!session) return;

  session.update();
  const { battle, client, room, screen } = session;
  showScreen(screen);
  if (battle) {
    battle.update(performance.now());
    renderer.draw(battle, controls);
    hud.update(battle, controls);
  } else if (room) {
    showRoom(room, client.account?.id, askLobby);
  } else if (screen === 'hub') {
    showHub(client);
  }
}

ignoreRepeatedPresses();
setUpHub(askLobby);
onSubmit('login', () => lockLobby(() => signIn(nameInput.value.trim(), showLogin)));
button('play-computer').onclick = () => lockLobby(async () => session?.playComputer());
button('leave-room').onclick = () => askLobby('LeaveRoom');
button('sign-out').onclick = () => showLogin();
button('reconnect').onclick = () => {
  if (session) signIn(session.name, showClosed);
};
// The player is not logged out, so that it keeps its seat through a reload. The units' own connections are logged out,
// because a reloaded page cannot take them up again.
addEventListener('pagehide', () => session?.pilots.closeAll());

nameInput.value = signedInName();
if (nameInput.value) {
  showScreen('waiting');
  signIn(nameInput.value, showLogin);
} else {
  showLogin();
}
paintBackdrop();
requestAnimationFrame(frame);
