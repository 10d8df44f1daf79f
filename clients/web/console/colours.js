/** Each colour is legible on a dark and on a light background. The first few differ the most from one another. */
export const PALETTE = [
  ...['#4c9aff', '#f0a13a', '#2fbf91', '#e56fae', '#9d86f5', '#a9bd3c'],
  ...['#35bcd9', '#ee6f5e', '#b98d68', '#7f95b8', '#c95fe0', '#4f9e52'],
];
const STORAGE_KEY = 'cellmesh.colours';
const REMEMBERED_MAX = 500;

/**
 * Each pod's index into the palette. Colours are assigned and remembered, because with a hash of the name, two of any
 * five pods would more often than not share a colour.
 */
const slots = new Map(/** @type {[string, number][]} */ (JSON.parse(sessionStorage.getItem(STORAGE_KEY) ?? '[]')));

/** Gives each new pod the colour that is rarest among those that run, and then among those that have run. */
export function assignColours(/** @type {{ name: string, service: string }[]} */ pods) {
  const hosts = ['game-cell', 'base'].flatMap((service) => pods.filter((pod) => pod.service === service));
  const running = new Set(hosts.map(({ name }) => name));
  const fresh = [...running].filter((name) => !slots.has(name));
  for (const name of fresh) {
    const uses = PALETTE.map(() => 0);
    for (const [pod, slot] of slots) uses[slot] += running.has(pod) ? REMEMBERED_MAX : 1;
    slots.set(name, uses.indexOf(Math.min(...uses)));
  }

  for (const name of slots.keys()) {
    if (slots.size > REMEMBERED_MAX && !running.has(name)) slots.delete(name);
  }
  if (fresh.length > 0) sessionStorage.setItem(STORAGE_KEY, JSON.stringify([...slots]));
}

/** Grey for a pod that holds no shards. @param {string} pod */
export const colourOf = (pod) => PALETTE[slots.get(pod) ?? -1] ?? '#8590a0';
