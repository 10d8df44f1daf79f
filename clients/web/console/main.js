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
/** Aborting this ends the present sign-in, with all its requests and polls. */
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
  attempt = new AbortController();
  const { signal } = attempt;
  sessionStorage.setItem(STORAGE_KEY, token);
  const api = new Api(token, (error) => {
    if (!signal.aborted) signOut(sentence(error));
  });

  try {
    const world = await api.get('world', signal);
    if (signal.aborted) return;
    byId('sign-in').hidden = true;
    input.value = '';
    openShell(new Session(api, world), signal);
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    if (signal.aborted) return;
    if (!error.isInDoubt) return signOut(sentence(error));

    showSignIn(`${sentence(error)} Trying again…`);
    setTimeout(() => {
      if (!signal.aborted) signIn(token);
    }, RETRY_MS);
  }
}

/** Reads a token from the address and removes it there, so that it stays out of the history and of copied links. */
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
