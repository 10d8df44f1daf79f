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
      const waits = room.entry === 'Listed' && !member.ready;
      const [state, className] =
        member === host ? ['Host', 'muted'] : waits ? ['Not ready', 'lost'] : ['Ready', 'ready'];
      return make(
        'li',
        { className: member === own ? 'own' : '' },
        portrait(member === host ? 'Knight' : member.player ? 'Soldier' : 'Archer', NEUTRAL),
        make('b', { title: member.nickname }, member.nickname),
        make('span', { className }, state),
      );
    }),
  );
  const offered = own && !room.battlefield ? actions(room, own, own === host) : [];
  refill('room-actions', offered, () =>
    offered.map(({ id, label, call, args, primary }) =>
      make('button', { id, className: primary ? 'primary' : '', onclick: () => ask(call, args) }, label),
    ),
  );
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
  return [
    members.length < capacity && { id: 'add-computer', label: 'Add a computer', call: 'AddComputer' },
    members.some(({ player }) => !player) && {
      id: 'remove-computer',
      label: 'Remove a computer',
      call: 'RemoveComputer',
    },
    entry === 'Listed' && { id: 'start', label: 'Start', call: 'StartMatch', primary: true },
    ...(entry === 'Party' ? [1, 2] : []).map((each) => ({
      id: `party-${each}v${each}`,
      label: `Play ${each} v ${each}`,
      call: 'QuickMatch',
      args: { capacity: each * 2 },
      primary: true,
    })),
  ].flatMap((action) => action || []);
}
