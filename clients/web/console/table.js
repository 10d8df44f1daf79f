import { html, update } from './dom.js';
import { byName, count } from './format.js';
import { empty } from './widgets.js';

/** @import { Child } from './dom.js' */

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {(row: Row) => Child | Child[]} show
 * @property {(row: Row) => string | number} [order]
 * @property {string} [class] Any of `number`, `prose`, `actions`, and `minor`, which a narrow window leaves out.
 */

const ROWS_STEP = 200;

/** @template Row */
export class Table {
  element = html('div', { class: 'table' }, empty('Loading…'));
  #columns;
  #key;
  /** @type {Row[]} */
  #rows = [];
  #rowsMax = ROWS_STEP;
  #whenEmpty = '';
  /** @type {{ column: Column<Row>, sign: number } | undefined} */
  #sorting;

  /** @param {(row: Row) => string | number} key @param {Column<Row>[]} columns */
  constructor(key, columns) {
    this.#key = key;
    this.#columns = columns;
  }

  /** @param {Row[]} rows @param {string} whenEmpty */
  show(rows, whenEmpty) {
    this.#rows = rows;
    this.#whenEmpty = whenEmpty;
    this.#draw();
  }

  #draw() {
    if (this.#rows.length === 0) return update(this.element, empty(this.#whenEmpty));

    const cells = (/** @type {Row} */ row) => this.#columns.map((it) => html('td', { class: it.class }, it.show(row)));
    const rows = this.#sorted()
      .slice(0, this.#rowsMax)
      .map((row) => html('tr', { 'data-key': this.#key(row) }, cells(row)));
    const titles = this.#columns.map((column) => this.#title(column));

    const left = this.#rows.length - rows.length;
    const showMore = () => {
      this.#rowsMax += ROWS_STEP;
      this.#draw();
    };
    return update(
      this.element,
      html('table', {}, html('thead', {}, html('tr', {}, titles)), html('tbody', {}, rows)),
      left > 0 && html('button', { class: 'more', onclick: showMore }, `Show more (${count(left)} left)`),
    );
  }

  #sorted() {
    const order = this.#sorting?.column.order;
    if (!this.#sorting || !order) return this.#rows;
    const { sign } = this.#sorting;
    return this.#rows.toSorted((one, other) => {
      const a = order(one);
      const b = order(other);
      return sign * (typeof a === 'number' && typeof b === 'number' ? a - b : byName(String(a), String(b)));
    });
  }

  /** @param {Column<Row>} column */
  #title(column) {
    const sign = this.#sorting?.column === column ? this.#sorting.sign : 0;
    const onclick = () => {
      // The first click puts the highest number or the first name on top, and each further click reverses the order.
      const firstSign = column.class?.includes('number') ? -1 : 1;
      this.#sorting = { column, sign: sign === 0 ? firstSign : -sign };
      this.#draw();
    };
    return html(
      'th',
      { class: column.class, scope: 'col', 'aria-sort': sign !== 0 && (sign > 0 ? 'ascending' : 'descending') },
      column.order ? html('button', { onclick }, column.title) : column.title,
    );
  }
}
