import { html } from './dom.js';

/** @import { World } from './types.js' */

/** @param {World} world @param {string} path @param {string} label @param {string} classes */
function link({ traces_url }, path, label, classes) {
  if (!traces_url || !/^(https?:\/)?\//i.test(traces_url)) return undefined;
  const href = `${traces_url.replace(/\/+$/, '')}/${path}`;
  return html('a', { href, target: '_blank', rel: 'noreferrer', class: classes }, label);
}

/** @param {World} world @param {string | null} trace */
export const traceLink = (world, trace) =>
  trace && link(world, `trace/${encodeURIComponent(trace)}`, 'Trace', 'outward trace');

/** @param {World} world @param {string} entity @param {string} service */
export function entityTracesLink(world, entity, service) {
  const tags = JSON.stringify({ 'cellmesh.entity.id': entity });
  return link(world, `search?${new URLSearchParams({ service, tags })}`, 'Traces', 'outward');
}
