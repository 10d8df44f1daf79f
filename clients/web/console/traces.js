import { html } from './dom.js';

/** @import { World } from './types.js' */

/** @param {World} world @param {string} path @param {string} label */
function link({ traces_url }, path, label) {
  if (!traces_url || !/^(https?:\/)?\//i.test(traces_url)) return undefined;
  const href = `${traces_url.replace(/\/+$/, '')}/${path}`;
  return html('a', { href, target: '_blank', rel: 'noreferrer', class: 'outward' }, label);
}

/** @param {World} world @param {string | null} trace */
export const traceLink = (world, trace) => trace && link(world, `trace/${encodeURIComponent(trace)}`, 'Trace');

/** @param {World} world @param {string} entity @param {string} service */
export const entityTracesLink = (world, entity, service) =>
  link(world, `search?${new URLSearchParams({ service, tags: JSON.stringify({ entity }) })}`, 'Traces');
