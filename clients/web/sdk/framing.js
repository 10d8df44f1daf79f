// Over TCP, each message follows its length, which is 4 bytes, big-endian.

const HEADER_BYTES = 4;
/** No real message is this long. The limit catches a server that speaks text: "HTTP" reads as a length of over 1 GB. */
const MESSAGE_BYTES_MAX = 64 * 2 ** 20;

/** @param {Uint8Array} message */
export function withLengthPrefix(message) {
  const bytes = new Uint8Array(HEADER_BYTES + message.length);
  new DataView(bytes.buffer).setUint32(0, message.length);
  bytes.set(message, HEADER_BYTES);
  return bytes;
}

/** Splits a byte stream into messages. */
export class Deframer {
  #header = new Uint8Array(HEADER_BYTES);
  /** The buffer that the next bytes go into: the header and a message's body, in turn. */
  #filling = this.#header;
  #filled = 0;

  /**
   * @param {Uint8Array} chunk
   * @returns {Generator<Uint8Array<ArrayBuffer>>} The messages that it completes, each in a buffer of its own.
   */
  *take(chunk) {
    let rest = chunk;
    while (true) {
      const piece = rest.subarray(0, this.#filling.length - this.#filled);
      this.#filling.set(piece, this.#filled);
      this.#filled += piece.length;
      rest = rest.subarray(piece.length);
      if (this.#filled < this.#filling.length) return;

      if (this.#filling === this.#header) {
        this.#startFilling(new Uint8Array(this.#length()));
      } else {
        const message = this.#filling;
        this.#startFilling(this.#header);
        yield message;
      }
    }
  }

  /** @param {Uint8Array<ArrayBuffer>} buffer */
  #startFilling(buffer) {
    this.#filling = buffer;
    this.#filled = 0;
  }

  #length() {
    const length = new DataView(this.#header.buffer).getUint32(0);
    if (length > MESSAGE_BYTES_MAX) throw new RangeError(`it claims ${length} bytes`);
    return length;
  }
}
