/** @import { Schema, Shape } from './protocol.js' */

/** @param {Shape | undefined} shape @param {unknown} name */
export const memberOf = (shape, name) => shape?.members.find((member) => member.name === name)?.shape;

/**
 * Puts the shape that each `ref` stands for in its place, so that nothing else needs to know of refs.
 * @param {Schema} schema
 */
export function linkSchema({ kinds }) {
  for (const { fields, calls } of kinds) {
    for (const { shape } of fields) link(shape, []);
    for (const { args, reply } of calls) for (const shape of [args, reply]) link(shape, []);
  }
}

/** @param {Shape | undefined} shape @param {Shape[]} enclosing */
function link(shape, enclosing) {
  if (!shape) return;
  const scope = shape.name ? [...enclosing, shape] : enclosing;
  for (const member of shape.members) {
    if (member.shape?.type === 'ref') {
      const { name } = member.shape;
      member.shape = scope.findLast((candidate) => candidate.name === name);
      if (!member.shape) throw new RangeError(`no shape named ${name} encloses its ref`);
    } else {
      link(member.shape, scope);
    }
  }
}
