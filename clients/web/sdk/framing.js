const HEADER_BYTES = 4;
/** Far above any frame, and below what the first four letters of a text protocol would ask for. */
const MESSAGE_BYTES_MAX = 64 * 2 ** 20;

/** @param {Uint8Array} message */
export function framed(message) {
  const bytes = new Uint8Array(HEADER_BYTES + message.length);
  new DataView(bytes.buffer).setUint32(0, message.length);
  bytes.set(message, HEADER_BYTES);
  return bytes;
}

/** Cuts a stream into the messages that follow their lengths. */
export class Framer {
  #header = new Uint8Array(HEADER_BYTES);
  #filling = this.#header;
  #filled = 0;

  /**
   * @param {Uint8Array} chunk
   * @returns {Generator<Uint8Array<ArrayBuffer>>} The messages that it completes, each in a buffer of its own.
   */
  *take(chunk) {
    for (let rest = chunk; ;) {
      const piece = rest.subarray(0, this.#filling.length - this.#filled);
      this.#filling.set(piece, this.#filled);
      this.#filled += piece.length;
      rest = rest.subarray(piece.length);
      if (this.#filled < this.#filling.length) return;
      const full = this.#filling;
      this.#filling = full === this.#header ? new Uint8Array(this.#length()) : this.#header;
      this.#filled = 0;
      if (full !== this.#header) yield full;
    }
  }

  #length() {
    const length = new DataView(this.#header.buffer).getUint32(0);
    if (length > MESSAGE_BYTES_MAX) throw new RangeError(`it claims ${length} bytes`);
    return length;
  }
}
