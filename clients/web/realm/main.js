import { Closed } from './sdk/index.js';
import { AuctionHouse } from './auction.js';
import { backdrop } from './backdrop.js';
import { Bag } from './bag.js';
import { Composer } from './composer.js';
import { DailyReward } from './daily.js';
import { Dealings } from './dealings.js';
import { asSentence, element, onSubmit, setText } from './dom.js';
import { Drawers } from './drawers.js';
import { post } from './feed.js';
import { GiftCodes } from './gifts.js';
import { lastName, signOut, signedInName } from './guests.js';
import { Guild } from './guild.js';
import { Hud } from './hud.js';
import { Leaderboard } from './leaderboard.js';
import { Mail } from './mail.js';
import { ignoreRepeatedPresses } from './presses.js';
import { Profiles } from './profiles.js';
import { Purchases } from './purchases.js';
import { Renderer } from './renderer.js';
import { Roster } from './roster.js';
import { Session } from './session.js';
import { followStatus } from './status.js';
import { Tabs } from './tabs.js';
import { Trade } from './trade.js';
import { Treasury } from './treasury.js';

const SCREENS = ['login', 'roster', 'waiting', 'hud'];

const canvas = element('world', HTMLCanvasElement);
const nameInput = element('login-name', HTMLInputElement);
const banner = element('banner', HTMLElement);
const renderer = new Renderer(canvas);
const hud = new Hud();
const drawers = new Drawers();
const composer = new Composer();
const fameTabs = new Tabs('fame-tabs');
const profiles = new Profiles(fameTabs);
const panels = [
  new Roster(),
  new Bag(),
  new Guild(),
  new Treasury(),
  new Mail(composer),
  composer,
  new Trade(),
  // Before the auction house, which fills in the clocks of these cards too.
  new Dealings(),
  new AuctionHouse(),
  new Leaderboard(fameTabs, profiles),
  profiles,
  new DailyReward(),
  new GiftCodes(),
  new Purchases(),
];
const scenery = backdrop();

// Exported for the browser's console and the tests: `await import('./main.js')`.
export const { camera } = renderer;
/** @type {Session | undefined} */
export let session;

/** @type {Session | undefined} The session that is logging in. Meanwhile the page still shows the previous one. */
let starting;
/** @type {{ x: number, y: number } | undefined} */
let pointer;
let lastFrameMs = performance.now();

/** @param {string} name @param {(cause: Closed) => void} showFailure */
async function signIn(name, showFailure) {
  if (starting) return;

  const next = new Session(name, (text) => hud.notify(text));
  starting = next;
  for (const panel of panels) panel.follow(next);
  followStatus(next.client);
  next.client.on('ready', () => drawers.show(undefined));
  next.client.handle('Announced', ({ text }) => post('announcement', String(text)));

  banner.classList.add('busy');
  try {
    await next.start();
    next.client.on('close', showBanner);
    session = next;
    banner.hidden = true;
  } catch (error) {
    if (!(error instanceof Closed)) throw error;
    if (error.code !== 'closed') showFailure(error);
  } finally {
    starting = undefined;
    banner.classList.remove('busy');
  }
}

const BANNER_TITLES = new Map([
  ['banned', 'You are banned'],
  ['kicked', 'You were kicked'],
  ['replaced', 'Logged in elsewhere'],
  ['unreachable', 'No connection'],
]);

/** @param {Closed} cause */
function showBanner(cause) {
  setText('banner-title', BANNER_TITLES.get(cause.code) ?? 'Disconnected');
  setText('banner-reason', asSentence(cause.reason));
  banner.hidden = false;
  element('reconnect', HTMLButtonElement).focus();
}

/** @param {Closed} [cause] Why the last attempt failed. */
function showLogin(cause) {
  nameInput.value ||= lastName();
  session?.client.close();
  starting?.client.close();
  session = undefined;
  signOut();

  setText('login-error', cause ? asSentence(cause.reason) : '');
  banner.hidden = true;
  showScreen('login');
  nameInput.focus();
  nameInput.select();
}

/** @param {string} shown */
function showScreen(shown) {
  for (const id of SCREENS) {
    const screen = element(id, HTMLElement);
    if (screen.hidden !== (id !== shown)) screen.hidden = id !== shown;
  }
  if (shown !== 'hud') document.body.style.removeProperty('--haze');
}

function frame() {
  requestAnimationFrame(frame);
  const nowMs = performance.now();
  const seconds = (nowMs - lastFrameMs) / 1000;
  lastFrameMs = nowMs;

  if (session) {
    showScreen(session.screen);
    for (const panel of panels) panel.update();
  }
  if (session?.screen !== 'hud') {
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

ignoreRepeatedPresses();
onSubmit('login', () => signIn(nameInput.value.trim(), showLogin));
element('reconnect', HTMLButtonElement).addEventListener('click', () => {
  if (session) signIn(session.name, showBanner);
});
element('retire', HTMLButtonElement).addEventListener('click', () => session?.ask('Retire'));
for (const button of document.querySelectorAll('.sign-out')) button.addEventListener('click', () => showLogin());
canvas.addEventListener('pointerdown', (event) => {
  if (event.button === 0) session?.act(camera.toWorld(event.clientX, event.clientY));
});
canvas.addEventListener('pointermove', (event) => (pointer = { x: event.clientX, y: event.clientY }));
canvas.addEventListener('pointerleave', () => (pointer = undefined));

// After a reload, sign in again at once: the game keeps the hero's place only for a short while.
nameInput.value = signedInName();
if (nameInput.value) {
  showScreen('waiting');
  signIn(nameInput.value, showLogin);
} else {
  showLogin();
}
requestAnimationFrame(frame);
