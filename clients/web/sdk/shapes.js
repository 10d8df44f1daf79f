/** @import { Schema, Shape } from './protocol.js' */

/** @param {Shape | undefined} shape @param {unknown} name */
export const memberOf = (shape, name) => shape?.members.find((member) => member.name === name)?.shape;

/**
 * Replaces each `ref` with the enclosing shape that it names, so that no other code needs to handle refs. The shape of
 * a recursive type then contains itself.
 * @param {Schema} schema
 */
export function resolveRefs({ kinds }) {
  for (const { fields, calls } of kinds) {
    for (const { shape } of fields) resolveRefsIn(shape, []);
    for (const { args, reply } of calls) {
      resolveRefsIn(args, []);
      resolveRefsIn(reply, []);
    }
  }
}

/** @param {Shape | undefined} shape @param {Shape[]} enclosing */
function resolveRefsIn(shape, enclosing) {
  if (!shape) return;

  const scope = shape.name ? [...enclosing, shape] : enclosing;
  for (const member of shape.members) {
    if (member.shape?.type === 'ref') {
      const { name } = member.shape;
      member.shape = scope.findLast((candidate) => candidate.name === name);
      if (!member.shape) throw new RangeError(`no shape named ${name} encloses its ref`);
    } else {
      resolveRefsIn(member.shape, scope);
    }
  }
}
