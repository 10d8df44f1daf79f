// `node bots.js PORT PLAYERS` walks that many players as games/plaza-bot does. Once all have joined, it prints
// running totals as a line of JSON each second.
import { joinCounting, joinDecoding, zeroTotals } from './join.js';
import { advance, SPEED, UNITS_MAX, UNITS_PER_METRE, WAYPOINT_BYTES } from './protocol.js';

/** @import { SendWaypoint } from './join.js' */
/** @import { Point } from './protocol.js' */
/** @typedef {{ position: Point, waypoint: Point, send: SendWaypoint }} Bot */

const SAMPLED_BOTS = 10;
const JOINS_AT_ONCE = 25;
const SEND_PERIOD_MS = 100;
/** The bots take turns through each period, since real players do not send in step. */
const TURN_MS = 1;
const LIFETIME_MS = 10 * 60 * 1000;

const [port, players] = process.argv.slice(2).map(Number);
const side = (14.68 * Math.sqrt(players) - 9.3) * UNITS_PER_METRE;
if (!Number.isInteger(port) || !Number.isInteger(players) || !(side > 0 && side <= UNITS_MAX)) {
  console.error('Usage: node bots.js PORT PLAYERS, with 1 to 8,000 players');
  process.exit(2);
}
setTimeout(() => process.exit(0), LIFETIME_MS);

const totals = zeroTotals();
const anywhere = () => ({ x: Math.floor(Math.random() * side), z: Math.floor(Math.random() * side) });

/** @param {number} index @returns {Promise<Bot>} */
async function join(index) {
  const position = anywhere();
  const connect = index < SAMPLED_BOTS ? joinDecoding : joinCounting;
  const send = await connect(`127.0.0.1:${port}`, { name: `bot-${index}`, ...position }, totals);
  return { position, waypoint: { ...position }, send };
}

/** Most bots decode nothing, so each reckons its position from its speed. @param {Bot} bot */
function act(bot) {
  const { position, waypoint } = bot;
  advance(position, waypoint, (SPEED * SEND_PERIOD_MS) / 1000);
  if (Math.hypot(waypoint.x - position.x, waypoint.z - position.z) <= UNITS_PER_METRE) bot.waypoint = anywhere();
  const bytes = Buffer.allocUnsafe(WAYPOINT_BYTES);
  bytes.writeUInt16LE(bot.waypoint.x, 0);
  bytes.writeUInt16LE(bot.waypoint.z, 2);
  bot.send(bytes);
}

// Nobody walks until all have joined, so that a crowd too large for the server still gets in.
/** @type {Bot[]} */
const bots = [];
while (bots.length < players) {
  const length = Math.min(JOINS_AT_ONCE, players - bots.length);
  bots.push(...(await Promise.all(Array.from({ length }, (_, index) => join(bots.length + index)))));
}

Object.assign(totals, zeroTotals());
const start = performance.now();
let acts = 0;
setInterval(() => {
  // The clock says how many are due, so that a late timer does not lower the rate. A stall is not made up for.
  const due = Math.floor(((performance.now() - start) / SEND_PERIOD_MS) * players);
  for (acts = Math.max(acts, due - players); acts < due; acts++) act(bots[acts % players]);
}, TURN_MS);
setInterval(() => console.log(JSON.stringify({ seconds: (performance.now() - start) / 1000, ...totals })), 1000);
