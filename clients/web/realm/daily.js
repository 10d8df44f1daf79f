import { element, onSubmit, setText, showResult } from './dom.js';
import { digits, timeSpan } from './format.js';
import { Panel } from './panel.js';

/** @import { Amount } from './format.js' */
/** @import { Session } from './session.js' */

/** The daily reward: a button while it waits, and otherwise the time until the next. */
export class DailyReward extends Panel {
  constructor() {
    super(['Daily']);
    onSubmit('daily', () => this.#claim());
  }

  update() {
    // The next reward comes by the clock, with no change to any field.
    this.stale = true;
    super.update();
  }

  reset() {
    showResult('daily-result', '');
  }

  /** @param {Session} session */
  render({ client: { player }, now }) {
    const next = player?.get('Daily', 'next');
    if (next === undefined) return;

    const wait = Number(next) - now;
    const isReady = wait <= 0;
    setText('daily-state', isReady ? "Today's gold is waiting for you." : `Claimed. The next is in ${timeSpan(wait)}.`);
    element('claim-daily', HTMLElement).hidden = !isReady;
    element('open-rewards', HTMLElement).dataset.count = isReady ? '1' : '0';
  }

  async #claim() {
    const { session } = this;
    if (!session) return;

    const { reply: gold, failure } = await session.attempt('ClaimDaily', {});
    if (!failure) {
      showResult('daily-result', `You got ${digits(/** @type {Amount} */ (gold))} gold.`);
    } else if (failure.code === 'not_yet') {
      showResult('daily-result', "You have had today's reward.", 'refused');
    } else {
      session.report('ClaimDaily', failure, (reason) => showResult('daily-result', reason, 'refused'));
    }
  }
}
