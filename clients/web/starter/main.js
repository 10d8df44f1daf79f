// The gate serves the SDK beside this page.
import { Client } from '../sdk/index.js';

const PIXELS_A_METRE = 22;
const FIELD_SIDE = 100;

const canvas = /** @type {HTMLCanvasElement} */ (document.querySelector('canvas'));
const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext('2d'));
const client = new Client();

/** @param {string} id @param {string} text */
function show(id, text) {
  /** @type {HTMLElement} */ (document.getElementById(id)).textContent = text;
}

/** @param {Error & { reason?: string }} error */
const complain = (error) => show('status', error.reason ?? error.message);

canvas.addEventListener('click', ({ clientX, clientY }) => {
  const here = client.player?.position;
  if (!here) return;
  const x = here.x + (clientX - innerWidth / 2) / PIXELS_A_METRE;
  const z = here.z + (clientY - innerHeight / 2) / PIXELS_A_METRE;
  client.call('RunTo', { x, z }).catch(complain);
});

addEventListener('keydown', ({ code }) => {
  if (code === 'Space') client.call('Strike', {}).then((damage) => show('status', `You hit for ${damage}.`), complain);
});

/** @param {number} now */
function draw(now) {
  requestAnimationFrame(draw);
  const here = client.player?.positionAt(now);
  if (!here) return;
  show('purse', `${client.player?.get('Purse', 'gold') ?? 0} gold`);
  [canvas.width, canvas.height] = [innerWidth, innerHeight];
  pen.translate(innerWidth / 2, innerHeight / 2);
  pen.scale(PIXELS_A_METRE, PIXELS_A_METRE);
  pen.translate(-here.x, -here.z);
  for (let x = 0; x < FIELD_SIDE; x += 5) {
    for (let z = 0; z < FIELD_SIDE; z += 5) {
      pen.fillStyle = (x + z) % 10 ? '#35603f' : '#3a6844';
      pen.fillRect(x, z, 5, 5);
    }
  }
  Object.assign(pen, { font: '0.6px system-ui', textAlign: 'center' });
  for (const entity of client.entities.values()) {
    const at = entity.positionAt(now);
    if (!at || entity.kind === 'Field') continue;
    const isMonster = entity.kind === 'Monster';
    pen.fillStyle = isMonster ? '#e8705a' : entity === client.player ? '#ffd75e' : '#8cc7ff';
    pen.beginPath();
    pen.arc(at.x, at.z, 0.6, 0, 2 * Math.PI);
    pen.fill();
    pen.fillStyle = '#eef5e9';
    if (isMonster) pen.fillText(`${entity.get('Beast', 'species')} ${entity.get('Beast', 'hp')}`, at.x, at.z - 0.9);
  }
}

client.on('interrupt', () => show('status', 'Reconnecting…'));
client.on('resume', () => show('status', 'Back again.'));
client.on('notice', (text) => show('status', text));
client.on('close', complain);

const url = `${location.origin.replace('http', 'ws')}/ws`;
client.connect(url, { guestToken: localStorage['mygame-token'] }).then(() => {
  localStorage['mygame-token'] = client.guestToken;
  show('status', 'Click to run. Space strikes a monster that is near.');
  requestAnimationFrame(draw);
}, complain);
