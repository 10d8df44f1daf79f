import { html, update } from './dom.js';
import { clock, count, counted, sentence } from './format.js';
import { Table } from './table.js';
import { traceLink } from './traces.js';
import { card, faint, options } from './widgets.js';

/** @import { Session } from './session.js' */
/** @import { TracedCall } from './types.js' */
/** @typedef {TracedCall & { number: number }} Row */

const ROWS_MAX = 200;
/** @type {[seconds: string, label: string][]} */
const DURATIONS = [
  ['300', 'For 5 minutes'],
  ['900', 'For 15 minutes'],
  ['3600', 'For an hour'],
];

/** Traces every call of one player for a while, and lists the calls as they come. */
export class LiveTrace {
  #session;
  #account;
  #pageSignal;
  /** @type {AbortController | undefined} Stops the trace that is running. */
  #running;
  /** @type {Row[]} Newest first. */
  #rows = [];
  #total = 0;

  #status = faint('');
  #duration = html('select', { 'aria-label': 'How long to trace' }, options(DURATIONS));
  #problem = html('p', { class: 'problem', role: 'alert' });
  #toggle;
  #table;

  /** @param {Session} session @param {string} account @param {AbortSignal} pageSignal Leaving the page stops it. */
  constructor(session, account, pageSignal) {
    this.#session = session;
    this.#account = account;
    this.#pageSignal = pageSignal;

    const onclick = () => (this.#running ? this.#running.abort() : this.#run());
    this.#toggle = session.button('Start trace', onclick, ['observe']);
    this.#duration.disabled = this.#toggle.disabled;
    /** @type {Table<Row>} */
    this.#table = new Table(
      (row) => row.number,
      [
        { title: 'Time', show: (row) => clock(Date.parse(row.at)) },
        { title: 'Call', class: 'prose', show: (row) => html('bdi', {}, row.name) },
        {
          title: '',
          class: 'actions',
          show: ({ trace }) => traceLink(session.world, trace) || html('code', {}, trace),
        },
      ],
    );
    this.#table.show([], 'Start a trace, and have the player try again. Each call then appears here.');

    const tools = html('span', { class: 'tools' }, this.#duration, this.#toggle);
    this.element = card([html('h2', {}, 'Live trace'), this.#status, tools], this.#problem, this.#table.element);
    this.element.id = 'live-trace';
  }

  async #run() {
    this.#running = new AbortController();
    const signal = AbortSignal.any([this.#running.signal, this.#pageSignal]);
    const seconds = Number(this.#duration.value);
    this.#showControls('Starting…');
    update(this.#problem);

    try {
      const calls = await this.#session.api.stream('trace', { player: this.#account, seconds }, signal);
      this.#showControls(`Tracing until ${clock(Date.now() + seconds * 1000)}`);
      this.#table.show(this.#rows, 'Waiting for the player’s next call or login…');
      this.#session.refresh();
      for await (const call of calls) this.#add(call);
    } catch (error) {
      if (!signal.aborted) update(this.#problem, sentence(error));
    }

    this.#running = undefined;
    const cut = this.#total > ROWS_MAX ? `, of which these are the last ${count(ROWS_MAX)}` : '';
    this.#showControls(`Stopped after ${counted(this.#total, 'call')}${cut}`);
    this.#table.show(this.#rows, 'No call was traced.');
  }

  /** @param {TracedCall} call */
  #add(call) {
    this.#total += 1;
    this.#rows = [{ ...call, number: this.#total }, ...this.#rows].slice(0, ROWS_MAX);
    this.#table.show(this.#rows, '');
  }

  /** @param {string} status */
  #showControls(status) {
    update(this.#status, status);
    update(this.#toggle, this.#running ? 'Stop trace' : 'Start trace');
    this.#duration.disabled = Boolean(this.#running);
  }
}
