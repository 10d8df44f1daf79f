// Builds each message that a client sends, and decodes those from the server.
import { decode, encode } from './protobuf.js';
import { Capability, ProtocolVersion } from './protocol.js';

/** @import { Call, Hello, Ping, Resume, ServerMessage } from './protocol.js' */

/** @typedef {Pick<Ping, 'acks' | 'turn'>} AckState What a ping acknowledges to the server. */

/** @param {Uint8Array} bytes */
export function decodeServerMessage(bytes) {
  return /** @type {ServerMessage} */ (decode('ServerMessage', bytes));
}

/** @param {{ guestToken?: string, idToken?: string, name: string, canResume: boolean, resume?: Resume }} login */
export function encodeHello({ guestToken, idToken, name, canResume, resume }) {
  /** @type {Partial<Hello>} */
  const hello = {
    version: ProtocolVersion.CURRENT,
    capabilities: canResume ? Capability.RESUME : undefined,
    guestToken: guestToken || undefined,
    idToken: idToken || undefined,
    name,
    resume,
  };
  return encode('ClientMessage', { hello });
}

/** @param {Call} call */
export function encodeCall(call) {
  return encode('ClientMessage', { call });
}

/** @param {number} nonce @param {AckState} ackState @param {boolean} welcomed */
export function encodePing(nonce, { acks, turn }, welcomed) {
  /** @type {Ping} */
  const ping = { nonce, acks, turn, welcomed };
  return encode('ClientMessage', { ping });
}

export function encodeLogout() {
  return encode('ClientMessage', { logout: {} });
}
