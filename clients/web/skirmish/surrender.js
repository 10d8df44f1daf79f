import { ConfirmButton } from './confirm.js';
import { button, show } from './dom.js';

/** @import { Battle } from './battle.js' */
/** @import { Ask } from './calls.js' */

/** The buttons that vote to surrender, withdraw the vote, and leave the match. */
export class SurrenderButtons {
  #surrender = new ConfirmButton('surrender');
  #leave = new ConfirmButton('leave-match');
  /** @type {Battle | undefined} */
  #battle;

  /** @param {Ask} ask */
  constructor(ask) {
    button('surrender').onclick = () => {
      if (this.#battle?.hasVoted) ask('WithdrawSurrender');
      else if (this.#surrender.press()) ask('Surrender');
    };
    button('leave-match').onclick = () => {
      if (this.#leave.press()) ask('LeaveRoom');
    };
  }

  /** @param {Battle} battle */
  update(battle) {
    if (battle !== this.#battle) {
      this.#surrender.disarm();
      this.#leave.disarm();
    }
    this.#battle = battle;

    const isDecided = battle.winner !== undefined;
    const isVoteOpen = battle.hasVoted && !isDecided;
    if (isVoteOpen) this.#surrender.disarm();
    this.#surrender.show(isVoteOpen ? 'Withdraw vote' : 'Surrender');
    button('surrender').disabled = isDecided;

    // Leaving is the way out for a player whose allies will not surrender.
    this.#leave.show('Leave');
    show('leave-match', isVoteOpen);
  }
}
