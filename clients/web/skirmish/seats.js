// A room's members: on their two sides where players choose them, and in one row in a quick match.
import { NEUTRAL, SIDES, SIDE_NAMES, livery } from './colours.js';
import { make, refill } from './dom.js';
import { portrait } from './figures.js';

/** @import { Ask } from './calls.js' */
/** @import { Livery } from './colours.js' */
/** @import { Member, Room } from './fields.js' */

/** @typedef {{ room: Room, host: Member | undefined, own: Member | undefined, ask: Ask }} RoomView */

/** @param {RoomView} view */
export function showSeats(view) {
  const { room, own } = view;
  refill('seats', [room.members, room.capacity, room.entry, Boolean(room.battlefield), own?.player], () => {
    const openSeats = Array.from({ length: room.capacity - room.members.length }, () =>
      make('li', { className: 'empty' }, 'Open seat'),
    );
    if (room.entry === 'Quick') {
      return [make('ul', {}, ...room.members.map((member) => seat(view, member, NEUTRAL)), ...openSeats)];
    }
    return [sidePanel(view, 0), sidePanel(view, 1), openSeats.length > 0 && make('ul', {}, ...openSeats)];
  });
}

/** @param {RoomView} view @param {number} side */
function sidePanel(view, side) {
  const members = view.room.members.filter(({ team }) => team === side);
  const seats = members.map((member, rank) => seat(view, member, livery(side, rank), moveButton(view, member)));
  const panel = make(
    'section',
    { id: `side-${side}` },
    make('h3', {}, `${SIDE_NAMES[side]} side`),
    seats.length > 0 ? make('ul', {}, ...seats) : make('p', { className: 'muted' }, 'Nobody yet'),
  );
  panel.style.setProperty('--side', SIDES[side]);
  return panel;
}

/** @param {RoomView} view @param {Member} member @param {Livery} colours @param {HTMLButtonElement} [move] */
function seat({ room, host, own }, member, colours, move) {
  const { label, className } = readiness(room, member, member === host);
  return make(
    'li',
    { className: member === own ? 'own' : '' },
    portrait(figureFor(member, member === host), colours),
    make('b', { title: member.nickname }, member.nickname),
    make('span', { className }, label),
    move,
  );
}

/**
 * The button that takes a member to the other side. Players move themselves, and the host moves the computers.
 * @param {RoomView} view
 * @param {Member} member
 */
function moveButton({ room, host, own, ask }, member) {
  if (room.battlefield) return undefined;

  const team = member.team === 0 ? 1 : 0;
  const sideName = SIDE_NAMES[team].toLowerCase();
  if (member === own) {
    const onclick = () => ask('ChooseTeam', { team });
    return make('button', { id: 'change-side', className: 'quiet', onclick }, `Join ${sideName}`);
  }
  if (member.player || own !== host) return undefined;

  const computer = room.members.filter(({ player }) => !player).indexOf(member);
  const onclick = () => ask('SetComputerTeam', { computer, team });
  return make('button', { id: `move-computer-${computer}`, className: 'quiet', onclick }, `Move to ${sideName}`);
}

/** @param {Room} room @param {Member} member @param {boolean} isHost */
function readiness({ entry }, { ready }, isHost) {
  if (isHost) return { label: 'Host', className: 'muted' };
  if (entry !== 'Quick' && !ready) return { label: 'Not ready', className: 'lost' };
  return { label: 'Ready', className: 'ready' };
}

/** @param {Member} member A computer has no `player`. @param {boolean} isHost */
function figureFor({ player }, isHost) {
  if (isHost) return 'Knight';
  return player ? 'Soldier' : 'Archer';
}
