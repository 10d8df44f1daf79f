// The types of the game's synced fields, which the SDK only knows as `unknown`.

/** @import { Replica } from './sdk/index.js' */

/** @typedef {{ x: number, y: number, z: number }} Point In metres, with y up. */
/**
 * @typedef {object} Components
 * @property {{ obj: string, ladder: Point[], jump: Point[] }} Level Empty for a moment after the yard has opened.
 * @property {{ posts: Point[], is_shut: boolean }} Gate
 * @property {{ name: string }} Look
 * @property {{ wood: number }} Stock
 * @property {{ owner: string }} Deed
 */

/**
 * @template {keyof Components} Component
 * @template {keyof Components[Component] & string} Field
 * @param {Replica | undefined} entity
 * @param {Component} component
 * @param {Field} field
 */
export function read(entity, component, field) {
  return /** @type {Components[Component][Field] | undefined} */ (entity?.get(component, field));
}
