import { StreamSocket } from './stream.js';

/**
 * The part of a WebSocket that the client uses.
 * @typedef {object} Socket
 * @property {string} url
 * @property {string} binaryType
 * @property {((event: any) => void) | null} onopen
 * @property {((event: any) => void) | null} onmessage
 * @property {((event: any) => void) | null} onerror
 * @property {((event: any) => void) | null} onclose
 * @property {(bytes: Uint8Array<ArrayBuffer>) => void} send
 * @property {() => void} close
 */
/**
 * @typedef {object} Transport
 * @property {new (url: string) => Socket} [WebSocket] For `ws://` and `wss://`, in place of the global one.
 * @property {object} [tls] For `tls://`: options of Node's `tls.connect`, such as `ca`.
 */

/**
 * @param {string} url
 * @param {Transport} transport
 * @returns {Socket}
 * @throws {TypeError} If this runtime has no way to reach such a URL.
 */
export function openSocket(url, { WebSocket = globalThis.WebSocket, tls }) {
  if (/^(tcp|tls):/i.test(url)) return new StreamSocket(url, tls);

  if (!WebSocket) {
    throw new TypeError(`there is no WebSocket for ${url}: pass one to connect(), or use tcp:// or tls://`);
  }
  return new WebSocket(url);
}
