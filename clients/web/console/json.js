const STRING_OR_NUMBER = /"(?:[^"\\]|\\.)*"|-?\d[\d.eE+-]*/g;

/**
 * Gives the same text for JSON that differs only in whitespace, escapes or the order of members. It is for comparing.
 * @param {string} json Valid JSON.
 */
export function fingerprint(json) {
  // Parsing would round an integer beyond 2^53, so numbers become strings. A first letter keeps 1 apart from "1".
  const quoted = json.replace(STRING_OR_NUMBER, (token) => (token[0] === '"' ? `"s${token.slice(1)}` : `"n${token}"`));
  return JSON.stringify(JSON.parse(quoted, (_, value) => withSortedMembers(value)));
}

/** @param {unknown} value */
function withSortedMembers(value) {
  if (typeof value !== 'object' || value === null || Array.isArray(value)) return value;
  const members = Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1));
  return Object.fromEntries(members);
}
