import { html } from '../dom.js';
import { EntityView } from '../entity-view.js';
import { empty, heading, href, searchBox } from '../widgets.js';

/** @import { Page } from '../shell.js' */

/** @type {Page} */
export function entityPage({ session, query, get, watch }) {
  const wanted = query.get('id') ?? '';
  const box = searchBox('Id, service or KIND:NAME', { value: wanted, class: 'wide', required: true });
  /** @param {SubmitEvent} event */
  const onsubmit = (event) => {
    event.preventDefault();
    location.hash = href('entity', { id: box.value.trim() });
  };
  const top = heading('Inspector', html('form', { onsubmit }, box, html('button', {}, 'Inspect')));
  if (!wanted) {
    // The empty page has no data to refresh. It polls so that a revoked token or a lost pod still shows.
    watch(15_000, async () => {
      session.world = await get('world');
    });
    const help = 'Give an entity’s 32 hex digits, a service’s kind, or KIND:NAME. Or click one on the map.';
    return [top, html('div', { class: 'card' }, empty(help))];
  }

  const view = new EntityView(session, get);
  watch(2000, () => view.load(wanted));
  return [top, view.element];
}
