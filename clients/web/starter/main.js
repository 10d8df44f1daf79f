// The gate serves the SDK beside this page.
import { Client } from './sdk/index.js';

/** @import { Replica } from './sdk/index.js' */

const PIXELS_PER_METRE = 22;
const FIELD_SIDE = 100;
const TILE_SIDE = 5;

const canvas = /** @type {HTMLCanvasElement} */ (document.querySelector('canvas'));
const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext('2d'));
const client = new Client();

/** @param {string} id @param {string} text */
function show(id, text) {
  const element = /** @type {HTMLElement} */ (document.getElementById(id));
  element.textContent = text;
}

/** @param {Error & { reason?: string }} error */
function showError(error) {
  show('status', error.reason ?? error.message);
}

/** @param {MouseEvent} click */
function runTo(click) {
  const here = client.player?.position;
  if (!here) return;

  // The player is always in the middle of the window.
  const x = here.x + (click.clientX - innerWidth / 2) / PIXELS_PER_METRE;
  const z = here.z + (click.clientY - innerHeight / 2) / PIXELS_PER_METRE;
  client.call('RunTo', { x, z }).catch(showError);
}

function strike() {
  client
    .call('Strike', {})
    .then((damage) => show('status', `You hit for ${damage}.`))
    .catch(showError);
}

/** @param {number} now */
function draw(now) {
  requestAnimationFrame(draw);
  const here = client.player?.positionAt(now);
  if (!here) return;

  show('purse', `${client.player?.get('Purse', 'gold') ?? 0} gold`);

  // Setting the size also clears the canvas. After that, draw in metres, with the player in the middle.
  canvas.width = innerWidth;
  canvas.height = innerHeight;
  pen.translate(innerWidth / 2, innerHeight / 2);
  pen.scale(PIXELS_PER_METRE, PIXELS_PER_METRE);
  pen.translate(-here.x, -here.z);

  drawGround();
  for (const entity of client.entities.values()) {
    if (entity.kind !== 'Field') drawEntity(entity, now);
  }
}

function drawGround() {
  for (let x = 0; x < FIELD_SIDE; x += TILE_SIDE) {
    for (let z = 0; z < FIELD_SIDE; z += TILE_SIDE) {
      const isLight = (x + z) % (2 * TILE_SIDE) === 0;
      pen.fillStyle = isLight ? '#3a6844' : '#35603f';
      pen.fillRect(x, z, TILE_SIDE, TILE_SIDE);
    }
  }
}

/** @param {Replica} entity @param {number} now */
function drawEntity(entity, now) {
  const at = entity.positionAt(now);
  if (!at) return;

  pen.fillStyle = colourOf(entity);
  pen.beginPath();
  pen.arc(at.x, at.z, 0.6, 0, 2 * Math.PI);
  pen.fill();

  if (entity.kind === 'Monster') {
    pen.font = '0.6px system-ui';
    pen.textAlign = 'center';
    pen.fillStyle = '#eef5e9';
    pen.fillText(`${entity.get('Beast', 'species')} ${entity.get('Beast', 'hp')}`, at.x, at.z - 0.9);
  }
}

/** @param {Replica} entity */
function colourOf(entity) {
  if (entity.kind === 'Monster') return '#e8705a';
  if (entity === client.player) return '#ffd75e';
  return '#8cc7ff';
}

async function logIn() {
  // The URL is relative to the page, so that a proxy may serve the game under any path.
  const url = new URL('ws', location.href);
  url.protocol = location.protocol === 'https:' ? 'wss:' : 'ws:';

  // The guest token brings back the same player after a reload.
  await client.connect(url, { guestToken: localStorage['mygame-token'] });
  localStorage['mygame-token'] = client.guestToken;

  show('status', 'Click to run. Space strikes a monster that is near.');
  requestAnimationFrame(draw);
}

canvas.addEventListener('click', runTo);
addEventListener('keydown', (event) => {
  if (event.code === 'Space') strike();
});

client.on('interrupt', () => show('status', 'Reconnecting…'));
client.on('resume', () => show('status', 'Back again.'));
client.on('notice', (text) => show('status', text));
client.on('close', showError);

logIn().catch(showError);
