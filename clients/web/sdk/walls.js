/** @import { Client } from './client.js' */
/** @import { Replica } from './entity.js' */
/** @import { Game } from './game.js' */

const NO_BITS = new Uint8Array();

/** The grid of the player's space, if the game shows it with `cellmesh_action::walls`. If not, every tile is open. */
export class Walls {
  #walkable;
  #transparent;

  /**
   * The bits go row by row, lowest bit first.
   * @param {number} width
   * @param {Uint8Array} walkable
   * @param {Uint8Array} transparent
   */
  constructor(width, walkable, transparent) {
    /** The number of tiles along x, or 0 if there is no grid. */
    this.width = width;
    this.#walkable = walkable;
    this.#transparent = transparent;
  }

  /**
   * The walls as of the last frame. This copies no bits, so it is cheap to call in each step.
   * @template {Game} G
   * @param {Client<G>} client
   */
  static of({ space, entities }) {
    // The game's generated types need not have this component.
    const entity = /** @type {Replica | undefined} */ (space && entities.get(space.entity));
    const width = entity?.get('Walls', 'width');
    return new Walls(
      typeof width === 'number' ? width : 0,
      bitsOf(entity?.get('Walls', 'walkable')),
      bitsOf(entity?.get('Walls', 'transparent')),
    );
  }

  /** Whether a tile can be walked on. @param {number} x @param {number} z */
  isWalkable(x, z) {
    return this.#isSet(this.#walkable, Math.floor(x), Math.floor(z));
  }

  /** Whether sight and shots pass over a tile. @param {number} x @param {number} z */
  isTransparent(x, z) {
    return this.#isSet(this.#transparent, Math.floor(x), Math.floor(z));
  }

  /** @param {Uint8Array} bits @param {number} x @param {number} z */
  #isSet(bits, x, z) {
    if (this.width === 0) return true;
    if (x < 0 || z < 0 || x >= this.width) return false;

    const index = z * this.width + x;
    const byte = bits[Math.floor(index / 8)] ?? 0;
    return ((byte >> (index % 8)) & 1) === 1;
  }
}

/** @param {unknown} field @returns {Uint8Array} */
function bitsOf(field) {
  return field instanceof Uint8Array ? field : NO_BITS;
}
