const encoder = new TextEncoder();
// A leading U+FEFF is part of the value, and the default decoder would drop it.
const decoder = new TextDecoder('utf-8', { ignoreBOM: true });

/** @param {string} text */
export const toUtf8 = (text) => encoder.encode(text);

/** @param {Uint8Array} bytes */
export const fromUtf8 = (bytes) => decoder.decode(bytes);

/** @param {Uint8Array} bytes */
export const toHex = (bytes) => Array.from(bytes, (byte) => byte.toString(16).padStart(2, '0')).join('');

/** @param {Uint8Array} bytes An entity's id, which the SDK shows as 32 hex digits. */
export function toId(bytes) {
  if (bytes.length !== 16) throw new RangeError('an entity id is not 16 bytes');
  return toHex(bytes);
}

/** @param {string} hex */
export const fromHex = (hex) => Uint8Array.from(hex.match(/../g) ?? [], (pair) => parseInt(pair, 16));

/** Reads bytes in order, and throws rather than run past their end. */
export class ByteReader {
  #bytes;
  #offset = 0;

  /** @param {Uint8Array} bytes */
  constructor(bytes) {
    this.#bytes = bytes;
  }

  get done() {
    return this.#offset === this.#bytes.length;
  }

  byte() {
    return this.#bytes[this.#advance(1)];
  }

  /** @param {number} length */
  take(length) {
    const start = this.#advance(length);
    return this.#bytes.subarray(start, start + length);
  }

  /** @param {number} length */
  view(length) {
    return new DataView(this.#bytes.buffer, this.#bytes.byteOffset + this.#advance(length), length);
  }

  /** @param {number} length */
  #advance(length) {
    const start = this.#offset;
    if (length > this.#bytes.length - start) throw new RangeError('the message is cut short');
    this.#offset += length;
    return start;
  }
}

export class ByteWriter {
  /** @type {number[]} */
  #bytes = [];

  /** @param {number} byte */
  byte(byte) {
    this.#bytes.push(byte);
  }

  /** @param {Uint8Array} bytes */
  append(bytes) {
    for (const byte of bytes) this.#bytes.push(byte);
  }

  finish() {
    return Uint8Array.from(this.#bytes);
  }
}
