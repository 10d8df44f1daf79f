/** @type {[string, number][]} */
const UNITS = [
  ['d', 86_400],
  ['h', 3600],
  ['min', 60],
];

/** @param {number} value */
export const count = (value) => value.toLocaleString('en', { maximumFractionDigits: 0 });

/** @param {number} value @param {string} one @param {string} many */
export const counted = (value, one, many = `${one}s`) => `${count(value)} ${value === 1 ? one : many}`;

/** @param {number} share */
export const percent = (share) => `${(share * 100).toFixed(1)}%`;

/** @param {number} seconds */
export const millis = (seconds) => `${(seconds * 1000).toFixed(seconds < 0.001 ? 3 : 2)} ms`;

/** @param {number} seconds */
export function duration(seconds) {
  const [unit, size] = UNITS.find(([, size]) => seconds >= 1.5 * size) ?? ['s', 1];
  return `${seconds < 10 ? Number(seconds.toFixed(1)) : Math.round(seconds / size)} ${unit}`;
}

/** @param {string} time */
export function fromNow(time) {
  const seconds = Math.round((Date.parse(time) - Date.now()) / 1000);
  if (seconds === 0) return 'now';
  return seconds > 0 ? `in ${duration(seconds)}` : `${duration(-seconds)} ago`;
}

/** @param {number} ms */
export const clock = (ms) => new Date(ms).toLocaleTimeString('en-GB');

/** In the operator's time zone. The Swedish locale writes dates as ISO 8601 does. @param {string | number} time */
export const moment = (time) => new Date(time).toLocaleString('sv');

/** Text as it is, and any other value as JSON. @param {unknown} value */
export const plain = (value) => (typeof value === 'string' ? value : JSON.stringify(value ?? null));

/** Makes a sentence of an error, because the API's reasons have no capital and no full stop. @param {unknown} error */
export function sentence(error) {
  const text = error instanceof Error ? error.message : String(error);
  // A reason may begin with a name, such as a pod's, which must keep its case.
  const opened = text.replace(/^(a|an|the|that|there|this|it|no|nobody|nothing)\b(?= )/, (word) =>
    word.replace(/./, (first) => first.toUpperCase()),
  );
  return /[.!?]$/.test(opened) ? opened : `${opened}.`;
}

/** Shortens each id in the name to its end, because ids made by one shard begin alike. @param {string} name */
export const shortShard = (name) => name.replace(/^cell\//, '').replace(/([+#])[0-9a-f]{12}([0-9a-f]{4})/g, '$1$2');

export const byName = new Intl.Collator('en', { numeric: true }).compare;

/** @template T @param {T[]} items @param {(item: T) => number} measure */
export const sum = (items, measure) => items.reduce((total, item) => total + measure(item), 0);
