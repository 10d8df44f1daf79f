// The players of a match: their names, who has dropped or left, and who votes to surrender.
import { SIDE_NAMES } from './colours.js';
import { make, refill } from './dom.js';

/** @import { Battle, BattleSeat } from './battle.js' */

/** @param {Battle} battle */
export function showPlayers(battle) {
  for (const side of [0, 1]) showNames(battle, side);

  const isRunning = battle.winner === undefined;
  const votes = isRunning ? [0, 1].flatMap((side) => describeVote(battle, side)) : [];
  const countdowns = isRunning ? battle.seats.flatMap((seat) => describeDrop(battle, seat)) : [];
  showLines('votes', votes);
  showLines('countdowns', countdowns);
}

/** @param {Battle} battle @param {number} side */
function showNames({ seats }, side) {
  const allies = seats.filter((seat) => seat.side === side);
  refill(`names-${side}`, allies, () => allies.map(nameplate));
}

/** @param {BattleSeat} seat */
function nameplate(seat) {
  const mark = markOf(seat);
  const plate = make(
    'span',
    { className: seat.has_left ? 'left' : '' },
    make('bdi', { title: seat.nickname }, seat.nickname),
    seat.isOwn && '(you)',
    mark && make('small', { className: 'mark' }, mark),
  );
  plate.style.color = seat.livery.main;
  return plate;
}

/** @param {BattleSeat} seat */
function markOf(seat) {
  if (seat.has_left) return 'left';
  if (isDropped(seat)) return 'dropped';
  return seat.hasVoted ? 'surrenders' : undefined;
}

/**
 * A page that shows the match is connected, though its own seat may still say otherwise just after a reload.
 * @param {BattleSeat} seat
 */
function isDropped({ dropped_at, has_left, isOwn }) {
  return dropped_at !== null && !has_left && !isOwn;
}

/** @param {Battle} battle @param {BattleSeat} seat @returns {string[]} One line, or none for a connected player. */
function describeDrop({ client, reconnectSeconds }, seat) {
  if (!isDropped(seat)) return [];

  const droppedAtMs = Number(seat.dropped_at) / 1000;
  // The server's time is an estimate, which may be a little behind the drop.
  const goneMs = Math.max(0, (client.serverTimeMs ?? droppedAtMs) - droppedAtMs);
  const secondsLeft = Math.max(0, Math.ceil(reconnectSeconds - goneMs / 1000));
  return [`${isolated(seat.nickname)} has lost the connection, and forfeits in ${secondsLeft}\u00a0s.`];
}

/** @param {Battle} battle @param {number} side @returns {string[]} One line, or none if nobody on the side votes. */
function describeVote({ seats }, side) {
  const players = seats.filter((seat) => seat.side === side && seat.player && !seat.has_left);
  const voters = players.filter(({ hasVoted }) => hasVoted);
  if (voters.length === 0) return [];

  // A dropped player holds up a vote for a few seconds only, so the line does not wait for one.
  const awaited = players.filter((seat) => !seat.hasVoted && !isDropped(seat));
  const vote = `Vote to surrender on ${SIDE_NAMES[side].toLowerCase()}: ${listed(voters)}.`;
  return [awaited.length > 0 ? `${vote} Waiting for ${listed(awaited)}.` : vote];
}

/** @param {BattleSeat[]} seats */
function listed(seats) {
  return seats.map(({ nickname, isOwn }) => (isOwn ? 'you' : isolated(nickname))).join(' and ');
}

/** @param {string} name Wrapped in Unicode's isolates, so that a right-to-left name does not reorder its sentence. */
function isolated(name) {
  return `\u2068${name}\u2069`;
}

/** @param {string} id @param {string[]} lines */
function showLines(id, lines) {
  refill(id, lines, () => lines.map((line) => make('p', {}, line)));
}
