import { NEUTRAL } from './colours.js';
import { make, refill, setText } from './dom.js';
import { portrait } from './figures.js';

/** @import { Ask } from './calls.js' */
/** @import { Member, Room } from './fields.js' */

const KINDS = { Listed: 'Room', Party: 'Party code', Quick: 'Finding players' };

/** @param {Room} room @param {string | undefined} ownId @param {Ask} ask */
export function showRoom(room, ownId, ask) {
  const host = room.members.find(({ player }) => player);
  const own = room.members.find(({ player }) => player === ownId);
  setText('room-kind', KINDS[room.entry]);
  setText('room-name', room.name);
  setText('room-hint', hint(room, own === host));
  refill('seats', [room.members, room.capacity, room.entry, ownId], () =>
    Array.from({ length: room.capacity }, (_, index) => {
      const member = room.members[index];
      if (!member) return make('li', { className: 'empty' }, 'Open seat');
      return seat(room, member, { isHost: member === host, isOwn: member === own });
    }),
  );

  const offered = own && !room.battlefield ? actions(room, own, own === host) : [];
  refill('room-actions', offered, () =>
    offered.map(({ id, label, call, args, primary }) =>
      make('button', { id, className: primary ? 'primary' : '', onclick: () => ask(call, args) }, label),
    ),
  );
}

/** @param {Room} room @param {Member} member @param {{ isHost: boolean, isOwn: boolean }} role */
function seat(room, member, { isHost, isOwn }) {
  const { label, className } = readiness(room, member, isHost);
  return make(
    'li',
    { className: isOwn ? 'own' : '' },
    portrait(figureFor(member, isHost), NEUTRAL),
    make('b', { title: member.nickname }, member.nickname),
    make('span', { className }, label),
  );
}

/** @param {Room} room @param {Member} member @param {boolean} isHost */
function readiness({ entry }, { ready }, isHost) {
  if (isHost) return { label: 'Host', className: 'muted' };
  if (entry === 'Listed' && !ready) return { label: 'Not ready', className: 'lost' };
  return { label: 'Ready', className: 'ready' };
}

/** @param {Member} member A computer has no `player`. @param {boolean} isHost */
function figureFor({ player }, isHost) {
  if (isHost) return 'Knight';
  return player ? 'Soldier' : 'Archer';
}

/** @param {Room} room @param {boolean} isHost */
function hint({ entry, battlefield }, isHost) {
  if (battlefield) return 'Marching to the battlefield…';
  if (entry === 'Quick') return 'The match starts as soon as every seat is taken.';
  if (entry === 'Party') return 'Friends join with this code. The host then takes the whole party to a quick match.';
  const start = `${isHost ? 'You start' : 'The host starts'} the match once all others are ready.`;
  return `${start} The first half of the players fights the second.`;
}

/**
 * @param {Room} room
 * @param {Member} own
 * @param {boolean} isHost
 * @returns {{ id: string, label: string, call: string, args?: Record<string, unknown>, primary?: boolean }[]}
 */
function actions({ entry, members, capacity }, { ready }, isHost) {
  if (!isHost) {
    const label = ready ? 'Not ready after all' : 'Ready';
    return entry === 'Listed'
      ? [{ id: 'ready', label, call: 'SetReady', args: { ready: !ready }, primary: !ready }]
      : [];
  }

  const offered = [];
  if (members.length < capacity) offered.push({ id: 'add-computer', label: 'Add a computer', call: 'AddComputer' });
  if (members.some(({ player }) => !player)) {
    offered.push({ id: 'remove-computer', label: 'Remove a computer', call: 'RemoveComputer' });
  }
  if (entry === 'Listed') offered.push({ id: 'start', label: 'Start', call: 'StartMatch', primary: true });
  if (entry === 'Party') {
    for (const teamSize of [1, 2]) {
      offered.push({
        id: `party-${teamSize}v${teamSize}`,
        label: `Play ${teamSize} v ${teamSize}`,
        call: 'QuickMatch',
        args: { capacity: teamSize * 2 },
        primary: true,
      });
    }
  }
  return offered;
}
