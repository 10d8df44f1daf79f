import { make, refill, setText } from './dom.js';
import { showSeats } from './seats.js';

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
  showSeats({ room, host, own, ask });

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
  if (entry === 'Party') {
    return (
      'Friends join with this code. Once they are ready, the host can start a match between these sides. ' +
      'A quick match ignores the sides, and seats the party together.'
    );
  }
  return `Choose your side. ${isHost ? 'You start' : 'The host starts'} the match once all others are ready.`;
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
    return entry !== 'Quick'
      ? [{ id: 'ready', label, call: 'SetReady', args: { ready: !ready }, primary: !ready }]
      : [];
  }

  const offered = [];
  if (members.length < capacity) offered.push({ id: 'add-computer', label: 'Add a computer', call: 'AddComputer' });
  if (members.some(({ player }) => !player)) {
    offered.push({ id: 'remove-computer', label: 'Remove a computer', call: 'RemoveComputer' });
  }
  if (entry !== 'Quick') offered.push({ id: 'start', label: 'Start', call: 'StartMatch', primary: true });
  if (entry === 'Party') {
    for (const teamSize of [1, 2]) {
      offered.push({
        id: `party-${teamSize}v${teamSize}`,
        label: `Quick ${teamSize} v ${teamSize}`,
        call: 'QuickMatch',
        args: { capacity: teamSize * 2 },
        primary: true,
      });
    }
  }
  return offered;
}
