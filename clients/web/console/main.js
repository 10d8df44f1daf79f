// Signing in and out.
import { Api, ApiError } from './api.js';
import { byId } from './dom.js';
import { sentence } from './format.js';
import { ignoreRepeatedPresses } from './presses.js';
import { Session } from './session.js';
import { openShell } from './shell.js';

const STORAGE_KEY = 'cellmesh.token';
const RETRY_MS = 3000;

const input = /** @type {HTMLInputElement} */ (byId('token'));
/** Ends the present sign-in, and all that it started. */
let attempt = new AbortController();

/** @param {string} problem */
function showSignIn(problem) {
  byId('sign-in').hidden = false;
  byId('sign-in-problem').textContent = problem;
  document.title = 'Sign in · Cellmesh';
  input.focus();
}

function signOut(problem = '') {
  attempt.abort();
  sessionStorage.removeItem(STORAGE_KEY);
  showSignIn(problem);
}

/** @param {string} token */
async function signIn(token) {
  if (!/^[!-~]+$/.test(token)) return signOut('A token is in ASCII, and has no spaces.');
  attempt.abort();
  const { signal } = (attempt = new AbortController());
  sessionStorage.setItem(STORAGE_KEY, token);
  const api = new Api(token, (error) => signal.aborted || signOut(sentence(error)));
  try {
    const world = await api.get('world', signal);
    if (signal.aborted) return;
    [byId('sign-in').hidden, input.value] = [true, ''];
    openShell(new Session(api, world), signal);
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    if (signal.aborted) return;
    if (!error.isInDoubt) return signOut(sentence(error));
    showSignIn(`${sentence(error)} Trying again…`);
    setTimeout(() => signal.aborted || signIn(token), RETRY_MS);
  }
}

/** Takes it out of the address, and so out of the tab's history and of any link that is copied from there. */
function takeLinkedToken() {
  const token = location.hash.startsWith('#/') ? null : new URLSearchParams(location.hash.slice(1)).get('token');
  if (token !== null) history.replaceState(null, '', location.pathname + location.search);
  return token;
}

ignoreRepeatedPresses();
byId('sign-in').addEventListener('submit', (event) => {
  event.preventDefault();
  signIn(input.value.trim());
});
byId('sign-out').addEventListener('click', () => signOut());
addEventListener('hashchange', () => {
  const token = takeLinkedToken();
  if (token) signIn(token);
});

const token = takeLinkedToken() || sessionStorage.getItem(STORAGE_KEY);
if (token) signIn(token);
else showSignIn('');
