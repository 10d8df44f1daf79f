/** @import { TableRow } from './types.js' */

/**
 * Spreads a row's structs over columns such as `hp.base`, as the designers' files have them.
 * @param {object} row @returns {TableRow}
 */
export function flatten(row, prefix = '') {
  const columns = Object.entries(row).flatMap(([name, value]) => {
    const isStruct = typeof value === 'object' && value !== null && !Array.isArray(value);
    return isStruct ? Object.entries(flatten(value, `${prefix}${name}.`)) : [[prefix + name, value]];
  });
  return Object.fromEntries(columns);
}
